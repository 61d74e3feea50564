package lostworker

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// step applies one statement or expression to s, and reports whether there is
// anything left to follow.
func (w *walker) step(s *state, n ast.Node) bool {
	if s.field != "" {
		return w.stepInField(s, n)
	}
	w.applyStarts(s, n)
	w.applyCancels(s, n)
	uses := w.usesIn(s, n)
	newborn := !s.born && within(n, w.birth.expr().Pos())
	if newborn {
		uses = append(uses, w.bear(s))
	}
	if w.failsTest(s, n) {
		w.excuse(s)
	}
	w.assume(s, n)
	for _, m := range uses {
		w.apply(s, m)
	}
	last := w.release(s, n)
	for _, m := range uses {
		if m.effect == copies && !m.captured {
			w.hold(s, w.variable(m.to), n.Pos())
		}
	}
	if ret, ok := n.(*ast.ReturnStmt); ok {
		w.leave(s, ret, uses, newborn)
		return false
	}
	switch {
	case !s.born || len(s.holders) > 0:
		return true
	case newborn && w.awaitAssertion(s):
		return true
	case newborn:
		w.lose(s, discarded, n.Pos())
		return w.enterField(s, uses[0])
	case last.declared && last.covered:
		w.kept = true // each turn of a loop has its own variable for the closure to see
	case last.declared:
		w.lose(s, redeclared, n.Pos())
	case within(n, w.birth.expr().Pos()) && w.isMadeOnMatch():
		w.kept = true
	default:
		w.lose(s, overwritten, n.Pos())
	}
	return false
}

// bear brings the worker into being, and returns its first use.
func (w *walker) bear(s *state) mention {
	b := w.birth
	s.born, s.kind = true, b.kind
	if !b.allocated {
		s.start = b.expr()
		w.coverEarlier(s)
	}
	if w.idle {
		s.kind = unstarted
	}
	if b.cur.ParentEdgeKind() == edge.ValueSpec_Names {
		return mention{use: use{effect: copies, to: b.expr()}}
	}
	return mention{use: w.useOf(b.cur, b.slot), pos: b.expr().Pos()}
}

func (w *walker) usesIn(s *state, n ast.Node) (all []mention) {
	for i, h := range s.holders {
		for _, m := range w.mentions(h.v) {
			if !within(n, m.pos) {
				continue
			}
			if m.captured && m.deferred && m.effect > reads {
				s.holders[i].covered = true
				continue
			}
			all = append(all, m)
		}
	}
	return all
}

func (w *walker) applyStarts(s *state, n ast.Node) {
	if !w.idle || s.kind != unstarted {
		return
	}
	for _, start := range w.starts() {
		if within(n, start.node.Pos()) && s.holds(start.root) {
			s.kind, s.start = running, start.node
			w.coverEarlier(s)
			return
		}
	}
}

func (w *walker) apply(s *state, m mention) {
	if key := w.keyOf(m.ok); key != "" && !m.captured {
		s.outcome[key] = yes
	}
	switch {
	case m.effect == ignores:
	case m.effect == reads:
		if !s.handed {
			s.read = s.read || !m.later && !m.captured
			s.omittedBy = cmp.Or(m.omittedBy, s.omittedBy)
			if w.read == nil || m.later {
				w.read = &m.use
			}
		}
	case m.effect == stops:
		// A method that may stop a worker does nothing to one that has not started.
		if !w.idle || s.kind != unstarted || !m.inside || m.captured || m.deferred {
			s.handed, w.kept = true, true
		}
	case m.effect == hands || m.captured:
		s.handed, w.kept, w.handedAt[m.pos] = true, true, true
	}
}

func (w *walker) excuse(s *state) { s.excused, w.kept = true, true }

// hold makes v a holder, and takes account of the closures that already see it.
func (w *walker) hold(s *state, v *types.Var, pos token.Pos) {
	h := holder{v: v}
	for _, m := range w.mentions(v) {
		switch {
		case !m.captured || m.pos > pos:
		case m.effect <= reads:
			w.apply(s, m)
		case m.deferred:
			h.covered = true
		default:
			s.handed, w.kept, w.handedAt[m.pos] = true, true, true
		}
	}
	if !s.holds(v) {
		s.holders = append(s.holders, h)
	}
	if s.name == "" {
		s.name = v.Name()
	}
}

// released describes the last holder that a statement assigns to.
type released struct{ declared, covered bool }

func (w *walker) release(s *state, n ast.Node) (last released) {
	lhs, _ := sides(n)
	for _, to := range lhs {
		s.holders = slices.DeleteFunc(s.holders, func(h holder) bool {
			if h.v != w.variable(to) {
				return false
			}
			last = released{declared: to.Pos() == h.v.Pos(), covered: h.covered}
			return true
		})
	}
	return last
}

func (w *walker) leave(s *state, ret *ast.ReturnStmt, uses []mention, newborn bool) {
	var results []int
	for _, m := range uses {
		if m.effect == returns && !m.captured {
			results = append(results, m.index)
		}
	}
	for i := range w.sig.Results().Len() {
		if len(ret.Results) == 0 && s.holds(w.sig.Results().At(i)) {
			results = append(results, i)
		}
	}
	for _, i := range results {
		r := returned{i, s.kind}
		if s.handed {
			r.kind = borrowed
		}
		w.returns = append(w.returns, r)
	}
	switch {
	case !s.born:
	case len(results) > 0 || s.covered || slices.ContainsFunc(s.holders, func(h holder) bool { return h.covered }):
		w.kept = true
	case newborn:
		w.lose(s, discarded, ret.Pos())
	default:
		w.lose(s, leftBehind, ret.Pos())
	}
}

func (s *state) loss(how fate, pos token.Pos) *loss {
	if s.dropped {
		how = discarded
	}
	return &loss{how: how, pos: pos, kind: s.kind, start: s.start, read: s.read, name: s.name, omittedBy: s.omittedBy}
}

func (w *walker) lose(s *state, how fate, pos token.Pos) {
	if !s.handed && !s.excused && (how != discarded || !s.covered) {
		w.losses = append(w.losses, *s.loss(how, pos))
	}
}

// isMadeOnMatch reports whether the birth is under "if x == y" in a loop. Such
// a loop is a search, and presumably matches once.
func (w *walker) isMadeOnMatch() bool {
	for cur := range w.birth.cur.Enclosing((*ast.IfStmt)(nil), (*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		stmt, ok := cur.Node().(*ast.IfStmt)
		if !ok {
			break
		}
		if cmp, ok := stmt.Cond.(*ast.BinaryExpr); ok && cmp.Op == token.EQL && !w.isNil(cmp.Y) {
			return true
		}
	}
	return false
}
