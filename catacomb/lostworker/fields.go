package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// Storing a worker in a field hands it on. This file has the two exceptions: a field
// that is overwritten, and one that is read but left out of a plan.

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

// isLeftOutOfPlan reports whether a worker stored in a field at cur is missing from
// a plan: the function invokes that struct, the worker is inert or the plan has an
// Init, and all code that uses the field only reads from the worker.
func (c *checker) isLeftOutOfPlan(field *types.Var, cur inspector.Cursor) bool {
	f := c.enclosing(cur)
	if f == nil || field == nil || !field.IsField() || field.Exported() || field.Embedded() || !c.isWorker(field.Type()) {
		return false
	}
	return slices.ContainsFunc(f.starts(), func(s start) bool {
		if s.plan == nil || fieldValue(s.plan, "Init") == nil && !isInert(field.Type()) {
			return false
		}
		obj, _, _ := types.LookupFieldOrMethod(s.root.Type(), true, field.Pkg(), field.Name())
		found, ok := obj.(*types.Var)
		return ok && found.Origin() == field
	}) && c.isOnlyRead(field)
}

func (c *checker) isOnlyRead(field *types.Var) bool {
	if is, ok := c.onlyRead[field]; ok {
		return is
	}
	c.onlyRead[field] = false
	read := false
	for _, cur := range c.identsOf(field) {
		if cur.ParentEdgeKind() != edge.SelectorExpr_Sel {
			continue
		}
		switch c.useOf(cur.Parent(), 0).effect {
		case ignores, assigns:
		case reads:
			read = true
		default:
			return false
		}
	}
	c.onlyRead[field] = read
	return read
}
