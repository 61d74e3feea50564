package lostworker

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/cfg"
)

// maxSteps bounds the work for one worker. Past it, nothing is reported.
const maxSteps = 10000

// A trace is what becomes of one worker over all of a function's paths.
type trace struct {
	losses    []loss
	returns   []returned
	handedAt  map[token.Pos]bool // where it is given away, short of being stopped or returned
	kept      bool               // some path hands it on
	stopped   bool               // it is inert, and some path stops it
	read      *use               // some path reads it
	endless   *loss              // some path holds it for ever
	abandoned bool
}

// A loss is the end of a path on which a worker was not handed on.
type loss struct {
	how   fate
	pos   token.Pos
	kind  kind
	start ast.Node
	read  bool
	name  string // of the variable that first held it

	omittedBy *types.Func
}

type fate uint8

const (
	discarded fate = iota
	overwritten
	redeclared // by the next turn of a loop
	leftBehind // at a return
	heldForEver
)

type returned struct {
	index int
	kind  kind
}

// A state is what one path has done with the worker so far.
type state struct {
	born    bool
	kind    kind
	start   ast.Node // what made or started it; nil while it is a mere struct
	holders []holder
	name    string

	field string     // key of the field that it was made into, if it has no holder
	owner *types.Var // the variable that field belongs to

	read      bool
	omittedBy *types.Func
	handed    bool
	dropped   bool // it was assigned to _
	excused   bool // we cannot be sure that this path loses it
	covered   bool // its context ends when the function returns

	known   map[string]truth // conditions, by key
	outcome map[string]truth // variables that tell whether it was made; for an error, yes is nil
}

// A holder is a local variable that refers to the worker.
type holder struct {
	v       *types.Var
	covered bool // a deferred closure deals with whatever it holds at the end
}

func (s *state) clone() *state {
	t := *s
	t.holders, t.known, t.outcome = slices.Clone(s.holders), maps.Clone(s.known), maps.Clone(s.outcome)
	return &t
}

func (s *state) holds(v *types.Var) bool {
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.v == v })
}

// A walker follows one worker along every feasible path through its function.
type walker struct {
	*function
	*trace
	birth     *birth
	idle      bool // it needs a start before it runs
	mentioned map[*types.Var][]mention
}

func (f *function) follow(b *birth) *trace {
	return b.trace.get(&trace{abandoned: true}, func() *trace {
		w := &walker{
			function:  f,
			trace:     &trace{handedAt: make(map[token.Pos]bool)},
			birth:     b,
			idle:      b.allocated || b.kind >= opaque && f.startsLater(b),
			mentioned: make(map[*types.Var][]mention),
		}
		w.walk()
		return w.trace
	})
}

func (w *walker) mentions(v *types.Var) []mention {
	all, ok := w.mentioned[v]
	if !ok {
		all = w.mentionsOf(v)
		if w.birth.unowned {
			// To stop an inert worker is no substitute for registering it.
			before := len(all)
			all = slices.DeleteFunc(all, func(m mention) bool { return m.onlyEnds })
			w.stopped = w.stopped || len(all) < before
		}
		w.mentioned[v] = all
	}
	return all
}

type visit struct {
	block *cfg.Block
	state *state
}

// walk starts at the function's entry, not at the birth, so that a worker made
// under a condition is known to be there when the condition is tested again.
func (w *walker) walk() {
	queue := []visit{{w.graph.Blocks[0], &state{known: map[string]truth{}, outcome: map[string]truth{}}}}
	seen := make(map[string]bool)
	for ; len(queue) > 0; queue = queue[1:] {
		block, s := queue[0].block, queue[0].state
		key := fmt.Sprint(block.Index, *s)
		if seen[key] {
			continue
		}
		if seen[key] = true; len(seen) > maxSteps {
			w.abandoned = true
			return
		}
		if w.run(block, s) {
			queue = append(queue, w.successors(block, s)...)
		}
	}
}

// run applies a block to s, and reports whether the path goes on.
func (w *walker) run(block *cfg.Block, s *state) bool {
	switch stmt := block.Stmt.(type) {
	case *ast.RangeStmt:
		if block.Kind == cfg.KindRangeBody {
			for _, e := range []ast.Expr{stmt.Key, stmt.Value} {
				w.forget(s, e)
				if s.owner != nil && w.variable(e) == s.owner {
					return false
				}
			}
		}
	case *ast.CommClause:
		if send, ok := stmt.Comm.(*ast.SendStmt); ok && block.Kind == cfg.KindSelectCaseBody && !w.step(s, send) {
			return false
		}
	case *ast.ForStmt:
		if block.Kind == cfg.KindForBody && stmt.Cond == nil && s.born && !s.handed && s.field == "" {
			w.endless = s.loss(heldForEver, stmt.Pos())
		}
	}
	for _, n := range block.Nodes {
		// The graph has a select's sends before it, but only the chosen one happens.
		if send, ok := n.(*ast.SendStmt); ok && w.isSelectCase(send) {
			continue
		}
		if !w.step(s, n) || w.isFatal(n, 2) {
			return false
		}
	}
	// What else ends a path is select {}, or the default that a select does not have.
	if len(block.Succs) == 0 && block.Kind != cfg.KindSelectAfterCase && s.born && !s.handed && s.field == "" {
		w.endless = s.loss(heldForEver, block.Stmt.Pos())
	}
	return true
}

func (f *function) cursorOf(n ast.Node) inspector.Cursor {
	cur, _ := f.cur.FindNode(n)
	return cur
}

func (f *function) isSelectCase(send *ast.SendStmt) bool {
	clause, ok := f.cursorOf(send).Parent().Node().(*ast.CommClause)
	return ok && clause.Comm == ast.Stmt(send)
}

// conditionOf returns the condition on which a block takes its first successor.
func (f *function) conditionOf(block *cfg.Block) ast.Expr {
	if len(block.Succs) != 2 {
		return nil
	}
	switch stmt := block.Succs[0].Stmt.(type) {
	case *ast.IfStmt:
		return stmt.Cond
	case *ast.ForStmt:
		return stmt.Cond
	case *ast.CaseClause:
		outer, ok := f.cursorOf(stmt).Parent().Parent().Node().(*ast.SwitchStmt)
		if !ok {
			return nil
		}
		value := block.Nodes[len(block.Nodes)-1].(ast.Expr)
		if outer.Tag == nil {
			return value
		}
		return &ast.BinaryExpr{X: outer.Tag, Op: token.EQL, Y: value}
	}
	return nil
}

func (w *walker) successors(block *cfg.Block, s *state) (next []visit) {
	cond := w.conditionOf(block)
	value := unknown
	if cond != nil {
		value = w.eval(s, cond)
	}
	for i, succ := range block.Succs {
		if value == truthOf(i != 0) {
			continue
		}
		t := s.clone()
		if _, loop := succ.Stmt.(*ast.ForStmt); cond != nil && value == unknown && !loop {
			w.learn(t, cond, i == 0)
		}
		if t.born && !t.handed && (value == murky || w.isDoubtful(t, block, succ)) {
			w.excuse(t)
		}
		next = append(next, visit{succ, t})
	}
	return next
}

// isDoubtful reports whether an edge is one that the author may know is never
// taken: round a loop, or past all cases of a switch, that hands the worker on.
func (w *walker) isDoubtful(s *state, from, to *cfg.Block) bool {
	switch {
	case from.Kind == cfg.KindRangeLoop && to.Kind == cfg.KindRangeDone,
		from.Kind == cfg.KindForLoop && to.Kind == cfg.KindForDone:
		return !within(to.Stmt, w.birth.expr().Pos()) && w.isHandedIn(s, to.Stmt)
	case from.Kind == cfg.KindSwitchNextCase && to.Kind == cfg.KindSwitchDone:
		body, _ := w.cursorOf(to.Stmt).LastChild()
		clauses := body.Node().(*ast.BlockStmt).List
		return len(clauses) > 1 && w.isHandedIn(s, to.Stmt) &&
			!slices.ContainsFunc(clauses, func(c ast.Stmt) bool { return c.(*ast.CaseClause).List == nil })
	case to.Kind == cfg.KindSwitchCaseBody || to.Kind == cfg.KindSwitchNextCase:
		stmt, ok := w.cursorOf(to.Stmt).Parent().Parent().Node().(*ast.TypeSwitchStmt)
		return ok && w.dependsOnOutcome(s, stmt.Assign)
	}
	return false
}

func (w *walker) isHandedIn(s *state, n ast.Node) bool {
	return slices.ContainsFunc(s.holders, func(h holder) bool {
		return slices.ContainsFunc(w.mentions(h.v), func(m mention) bool {
			return within(n, m.pos) && m.effect >= stops && m.effect != assigns
		})
	})
}
