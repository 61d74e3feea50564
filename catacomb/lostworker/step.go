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
	justCreated := !s.created && within(n, w.site.expr().Pos())
	if justCreated {
		uses = append(uses, w.create(s))
	}
	if w.failsTest(s, n) {
		w.suppress(s)
	}
	w.applyAssignment(s, n)
	for _, m := range uses {
		w.apply(s, m)
	}
	last := w.dropAliases(s, n)
	for _, m := range uses {
		if m.effect == copies && !m.captured {
			w.addAlias(s, w.variable(m.to), n.Pos())
		}
	}
	if ret, ok := n.(*ast.ReturnStmt); ok {
		w.applyReturn(s, ret, uses, justCreated)
		return false
	}
	switch {
	case !s.created || len(s.aliases) > 0:
		return true
	case justCreated && w.awaitAssertion(s):
		return true
	case justCreated:
		w.recordLoss(s, discarded, n.Pos())
		return w.enterField(s, uses[0])
	case last.declared && last.stopDeferred:
		w.everHandedOn = true // each iteration has its own variable for the closure to capture
	case last.declared:
		w.recordLoss(s, redeclared, n.Pos())
	case within(n, w.site.expr().Pos()) && w.isCreatedInSearch():
		w.everHandedOn = true
	default:
		w.recordLoss(s, overwritten, n.Pos())
	}
	return false
}

// create records that the worker has been created, and returns its first use.
func (w *walker) create(s *state) mention {
	site := w.site
	s.created, s.kind = true, site.kind
	if !site.allocated {
		s.start = site.expr()
		w.applyEarlierCancels(s)
	}
	if w.needsStart {
		s.kind = unstarted
	}
	if site.cur.ParentEdgeKind() == edge.ValueSpec_Names {
		return mention{use: use{effect: copies, to: site.expr()}}
	}
	return mention{use: w.useOf(site.cur, site.resultIndex), pos: site.expr().Pos()}
}

func (w *walker) usesIn(s *state, n ast.Node) (all []mention) {
	for i, a := range s.aliases {
		for _, m := range w.mentions(a.v) {
			if !within(n, m.pos) {
				continue
			}
			if m.captured && m.deferred && m.effect > reads {
				s.aliases[i].stopDeferred = true
				continue
			}
			all = append(all, m)
		}
	}
	return all
}

func (w *walker) applyStarts(s *state, n ast.Node) {
	if !w.needsStart || s.kind != unstarted {
		return
	}
	for _, start := range w.starts() {
		if within(n, start.node.Pos()) && s.hasAlias(start.root) {
			s.kind, s.start = running, start.node
			w.applyEarlierCancels(s)
			return
		}
	}
}

func (w *walker) apply(s *state, m mention) {
	if key := w.keyOf(m.ok); key != "" && !m.captured {
		s.succeeded[key] = yes
	}
	if m.lent && w.needsOwner(s, m.use) {
		m.effect, m.readElsewhere, w.escapesAt[m.pos] = reads, true, true
	}
	switch {
	case m.effect == ignores:
	case m.effect == reads:
		if !s.handedOn {
			s.read = s.read || !m.readElsewhere && !m.takesChannel && !m.captured
			s.omittedBy = cmp.Or(m.omittedBy, s.omittedBy)
			if w.read == nil || m.readElsewhere {
				w.read = &m.use
			}
		}
	case m.effect == stops:
		// A method that may stop a worker does nothing to one that has not started.
		if !w.needsStart || s.kind != unstarted || !m.internally || m.captured || m.deferred {
			s.handedOn, w.everHandedOn = true, true
		}
	case m.effect == escapes || m.captured:
		s.handedOn, w.everHandedOn, w.escapesAt[m.pos] = true, true, true
	}
}

// needsOwner reports whether a worker that is lent is lost unless something else
// hands it on. An inert one is, since it does not work otherwise. One that runs gets
// the benefit of more doubt than it does in a local variable.
func (w *walker) needsOwner(s *state, u use) bool {
	if s.kind == inert {
		return true
	}
	if !u.stored || s.kind == unstarted || w.isMain() || w.isInit() || w.givenStopSignal(s) || w.sourceIsClosed() {
		return false
	}
	if w.endsWithContext(s) {
		// It is an implicit child, but it would outlive a catacomb that is invoked beside
		// it and returned, which the caller may stop at any time.
		return len(w.cancels(s.start)) == 0 && len(w.plansBesides(s.start)) > 0 &&
			slices.ContainsFunc(resultTypes(w.sig.Results()), func(t types.Type) bool { return w.isWorker(t) || w.hasCatacombOrTomb(t) })
	}
	return s.kind == running || len(w.plansBesides(s.start)) > 0 // an opaque one may be a mock
}

func (w *walker) suppress(s *state) { s.suppressed, w.everHandedOn = true, true }

// addAlias makes v an alias, and applies the uses of closures that already capture it.
func (w *walker) addAlias(s *state, v *types.Var, pos token.Pos) {
	a := alias{v: v}
	for _, m := range w.mentions(v) {
		switch {
		case !m.captured || m.pos > pos:
		case m.effect <= reads:
			w.apply(s, m)
		case m.deferred:
			a.stopDeferred = true
		default:
			s.handedOn, w.everHandedOn, w.escapesAt[m.pos] = true, true, true
		}
	}
	if !s.hasAlias(v) {
		s.aliases = append(s.aliases, a)
	}
	if s.name == "" {
		s.name = v.Name()
	}
}

// A droppedAlias describes the last alias that a statement overwrites.
type droppedAlias struct{ declared, stopDeferred bool }

func (w *walker) dropAliases(s *state, n ast.Node) (last droppedAlias) {
	lhs, _ := sides(n)
	for _, to := range lhs {
		s.aliases = slices.DeleteFunc(s.aliases, func(a alias) bool {
			if a.v != w.variable(to) {
				return false
			}
			last = droppedAlias{declared: to.Pos() == a.v.Pos(), stopDeferred: a.stopDeferred}
			return true
		})
	}
	return last
}

func (w *walker) applyReturn(s *state, ret *ast.ReturnStmt, uses []mention, justCreated bool) {
	var results []int
	for _, m := range uses {
		if m.effect == returns && !m.captured {
			results = append(results, m.index)
		}
	}
	for i := range w.sig.Results().Len() {
		if len(ret.Results) == 0 && s.hasAlias(w.sig.Results().At(i)) {
			results = append(results, i)
		}
	}
	for _, i := range results {
		r := returned{i, s.kind}
		if s.handedOn {
			r.kind = borrowed
		}
		w.returns = append(w.returns, r)
	}
	switch {
	case !s.created:
	case len(results) > 0 || s.stopDeferred || slices.ContainsFunc(s.aliases, func(a alias) bool { return a.stopDeferred }):
		w.everHandedOn = true
	case justCreated:
		w.recordLoss(s, discarded, ret.Pos())
	default:
		w.recordLoss(s, leftAtReturn, ret.Pos())
	}
}

func (s *state) loss(reason lossReason, pos token.Pos) *loss {
	if s.dropped {
		reason = discarded
	}
	return &loss{reason: reason, pos: pos, kind: s.kind, start: s.start, read: s.read, name: s.name, omittedBy: s.omittedBy}
}

func (w *walker) recordLoss(s *state, reason lossReason, pos token.Pos) {
	switch {
	case s.handedOn || s.suppressed || reason == discarded && s.stopDeferred:
	case w.endsAnyway(s, reason, pos):
		w.everHandedOn = true
	default:
		w.losses = append(w.losses, *s.loss(reason, pos))
	}
}

// isCreatedInSearch reports whether the creation site is under "if x == y" in a
// loop. Such a loop is a search, and presumably matches once.
func (w *walker) isCreatedInSearch() bool {
	for cur := range w.site.cur.Enclosing((*ast.IfStmt)(nil), (*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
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
