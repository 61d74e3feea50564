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

// A trace summarises what happens to one worker on all paths through a function.
type trace struct {
	losses       []loss
	returns      []returned
	escapesAt    map[token.Pos]bool // where it escapes, other than by being stopped or returned
	everHandedOn bool               // some path hands it on
	stopped      bool               // it is inert, and some path stops it
	read         *use               // some path reads it
	endless      *loss              // some path loops or blocks for ever without handing it on
	incomplete   bool               // the walk hit maxSteps, or is still in progress
}

// A loss is the end of a path on which a worker was not handed on.
type loss struct {
	reason lossReason
	pos    token.Pos
	kind   kind
	start  ast.Node
	read   bool
	name   string // of the first variable that it was assigned to

	omittedBy *types.Func
}

type lossReason uint8

const (
	discarded lossReason = iota
	overwritten
	redeclared // by the next iteration of a loop
	leftAtReturn
	neverReturns
)

type returned struct {
	index int
	kind  kind
}

// A state is what one path has done with the worker so far.
type state struct {
	created bool
	kind    kind
	start   ast.Node // what created or started it; nil if it is only allocated
	aliases []alias
	name    string

	field string     // key of the field that it was created into, if it has no alias
	owner *types.Var // the variable that field belongs to

	read         bool
	omittedBy    *types.Func
	handedOn     bool
	dropped      bool // it was assigned to _
	suppressed   bool // this path may not lose it, so it is not reported
	stopDeferred bool // its context is cancelled when the function returns

	known     map[string]truth // conditions, by key
	succeeded map[string]truth // variables that say whether the constructor succeeded; a nil error is yes
}

// An alias is a local variable that refers to the worker.
type alias struct {
	v            *types.Var
	stopDeferred bool // a deferred closure stops or hands on the variable's last value
}

func (s *state) clone() *state {
	t := *s
	t.aliases, t.known, t.succeeded = slices.Clone(s.aliases), maps.Clone(s.known), maps.Clone(s.succeeded)
	return &t
}

func (s *state) hasAlias(v *types.Var) bool {
	return slices.ContainsFunc(s.aliases, func(a alias) bool { return a.v == v })
}

// A walker follows one worker along every feasible path through its function.
type walker struct {
	*function
	*trace
	site       *creationSite
	needsStart bool
	mentioned  map[*types.Var][]mention
}

func (f *function) follow(site *creationSite) *trace {
	return site.trace.get(&trace{incomplete: true}, func() *trace {
		w := &walker{
			function:   f,
			trace:      &trace{escapesAt: make(map[token.Pos]bool)},
			site:       site,
			needsStart: site.allocated || site.kind >= opaque && f.startsLater(site),
			mentioned:  make(map[*types.Var][]mention),
		}
		w.walk()
		return w.trace
	})
}

func (w *walker) mentions(v *types.Var) []mention {
	all, ok := w.mentioned[v]
	if !ok {
		all = w.mentionsOf(v)
		if w.site.unowned {
			// Stopping an inert worker does not count as registering it.
			before := len(all)
			all = slices.DeleteFunc(all, func(m mention) bool { return m.onlyStops })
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

// walk starts at the function's entry, not at the creation site, so that it knows
// the conditions under which the worker was created when they are tested again.
func (w *walker) walk() {
	queue := []visit{{w.graph.Blocks[0], &state{known: map[string]truth{}, succeeded: map[string]truth{}}}}
	seen := make(map[string]bool)
	for ; len(queue) > 0; queue = queue[1:] {
		block, s := queue[0].block, queue[0].state
		key := fmt.Sprint(block.Index, *s)
		if seen[key] {
			continue
		}
		if seen[key] = true; len(seen) > maxSteps {
			w.incomplete = true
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
		if block.Kind == cfg.KindForBody && stmt.Cond == nil && s.created && !s.handedOn && s.field == "" {
			w.endless = s.loss(neverReturns, stmt.Pos())
		}
	}
	for _, n := range block.Nodes {
		// The CFG puts all of a select's sends before it, but only the chosen one happens.
		if send, ok := n.(*ast.SendStmt); ok && w.isSelectCase(send) {
			continue
		}
		if !w.step(s, n) || w.isFatal(n, 2) {
			return false
		}
	}
	// A block with no successor is select {}, unless it is a select's missing default.
	if len(block.Succs) == 0 && block.Kind != cfg.KindSelectAfterCase && s.created && !s.handedOn && s.field == "" {
		w.endless = s.loss(neverReturns, block.Stmt.Pos())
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
		if t.created && !t.handedOn && (value == correlated || w.mayBeInfeasible(t, block, succ)) {
			w.suppress(t)
		}
		next = append(next, visit{succ, t})
	}
	return next
}

// mayBeInfeasible reports whether an edge may never be taken in practice: it skips a
// loop, or all cases of a switch, in which the worker is handed on.
func (w *walker) mayBeInfeasible(s *state, from, to *cfg.Block) bool {
	switch {
	case from.Kind == cfg.KindRangeLoop && to.Kind == cfg.KindRangeDone,
		from.Kind == cfg.KindForLoop && to.Kind == cfg.KindForDone:
		return !within(to.Stmt, w.site.expr().Pos()) && w.isHandedOnIn(s, to.Stmt)
	case from.Kind == cfg.KindSwitchNextCase && to.Kind == cfg.KindSwitchDone:
		body, _ := w.cursorOf(to.Stmt).LastChild()
		clauses := body.Node().(*ast.BlockStmt).List
		return len(clauses) > 1 && w.isHandedOnIn(s, to.Stmt) &&
			!slices.ContainsFunc(clauses, func(c ast.Stmt) bool { return c.(*ast.CaseClause).List == nil })
	case to.Kind == cfg.KindSwitchCaseBody || to.Kind == cfg.KindSwitchNextCase:
		stmt, ok := w.cursorOf(to.Stmt).Parent().Parent().Node().(*ast.TypeSwitchStmt)
		return ok && w.dependsOnSuccess(s, stmt.Assign)
	}
	return false
}

func (w *walker) isHandedOnIn(s *state, n ast.Node) bool {
	return slices.ContainsFunc(s.aliases, func(a alias) bool {
		return slices.ContainsFunc(w.mentions(a.v), func(m mention) bool {
			return within(n, m.pos) && m.effect >= stops && m.effect != assigns && (!m.lent || !w.needsOwner(s, m.use))
		})
	})
}
