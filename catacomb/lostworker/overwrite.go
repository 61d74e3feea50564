package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// This file follows a worker that is created into a field, as far as the function's
// end, to see whether another is assigned over it.

// enterField keeps tracking a worker that is created directly into a field, in order
// to detect the field being overwritten.
func (w *walker) enterField(s *state, first mention) bool {
	owner := w.rootOf(first.to)
	if _, field := first.to.(*ast.SelectorExpr); !field || s.kind != running && s.kind != opaque || !w.declares(owner) ||
		slices.ContainsFunc(w.mentions(owner), func(m mention) bool { return m.captured }) {
		return false
	}
	s.field, s.owner, s.name, s.handedOn = w.keyOf(first.to), owner, types.ExprString(first.to), false
	return s.field != ""
}

func (w *walker) stepInField(s *state, n ast.Node) bool {
	if _, ret := n.(*ast.ReturnStmt); ret || within(n, w.site.expr().Pos()) {
		return false
	}
	for _, cur := range w.identsOf(s.owner) {
		if !within(n, cur.Node().Pos()) {
			continue
		}
		for cur.ParentEdgeKind() == edge.SelectorExpr_X && w.keyOf(cur.Node().(ast.Expr)) != s.field {
			cur = cur.Parent()
		}
		if e := cur.Node().(ast.Expr); w.keyOf(e) == s.field {
			if u := w.useOf(cur, 0); u.effect > reads && u.effect != assigns {
				return false
			}
		} else if w.mayReach(e, s.field) {
			return false
		}
	}
	w.applyCancels(s, n)
	lhs, rhs := sides(n)
	for i, to := range lhs {
		if w.keyOf(to) == s.field {
			if from, ok := w.origins(nth(rhs, i)); ok && len(from) > 0 {
				w.recordLoss(s, overwritten, n.Pos())
			}
			return false
		}
	}
	w.applyAssignment(s, n)
	return true
}

// mayReach reports whether e gives access to the field with the given key.
func (w *walker) mayReach(e ast.Expr, field string) bool {
	if sel, ok := e.(*ast.SelectorExpr); ok && underlyingIs[*types.Signature](w.info.TypeOf(e)) {
		if stopName(sel.Sel.Name) {
			return true
		}
		e = sel.X
	}
	key := w.keyOf(e)
	return len(key) < len(field) && field[:len(key)] == key
}
