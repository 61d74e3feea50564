package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// This file finds where a context that a worker ends with is cancelled.

// cancels returns the cancel functions of the contexts among a call's arguments.
func (f *function) cancels(n ast.Node) []*types.Var {
	var all []*types.Var
	seen := make(map[*types.Var]bool)
	var visit func(ast.Node)
	visit = func(n ast.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			return
		}
		for _, arg := range call.Args {
			if !isContext(f.info.TypeOf(arg)) {
				continue
			}
			visit(arg)
			ctx := f.variable(arg)
			if !f.declares(ctx) || seen[ctx] {
				continue
			}
			seen[ctx] = true
			for _, cur := range f.identsOf(ctx) {
				if kind := cur.ParentEdgeKind(); kind != edge.AssignStmt_Lhs && kind != edge.ValueSpec_Names {
					continue
				}
				lhs, rhs := sides(cur.Parent().Node())
				if len(rhs) == 0 {
					continue
				}
				visit(rhs[0])
				if v := f.variable(lhs[len(lhs)-1]); v != nil && underlyingIs[*types.Signature](v.Type()) {
					all = append(all, v)
				}
			}
		}
	}
	visit(n)
	return all
}

// cancelsOf returns the cancel functions that stop the worker.
func (w *walker) cancelsOf(s *state) []*types.Var {
	all := w.cancels(s.start)
	if len(all) == 0 || s.kind == inert || !w.endsWithContext(s) {
		return nil
	}
	return all
}

// applyEarlierCancels notes a cancel that was deferred or passed on before the start.
func (w *walker) applyEarlierCancels(s *state) {
	for _, cancel := range w.cancelsOf(s) {
		for _, m := range w.mentions(cancel) {
			s.stopDeferred = s.stopDeferred || m.pos < s.start.Pos() && m.effect == escapes
		}
	}
}

// applyCancels treats cancelling a running worker's context as stopping it.
func (w *walker) applyCancels(s *state, n ast.Node) {
	for _, cancel := range w.cancelsOf(s) {
		for _, m := range w.mentions(cancel) {
			switch {
			case !within(n, m.pos) || m.effect < copies:
			case m.deferred:
				s.stopDeferred = true
			default:
				w.suppress(s)
			}
		}
	}
}

// isCancelledElsewhere reports whether f or a function around it makes one of a call's
// contexts, with a cancel function that is in a field or belongs to the outer function.
func (f *function) isCancelledElsewhere(call *ast.CallExpr) bool {
	outermost := f.cur
	for outer := range f.cur.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		outermost = outer
	}
	for cur := range outermost.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil)) {
		lhs, rhs := sides(cur.Node())
		if len(lhs) != 2 || len(rhs) != 1 || !underlyingIs[*types.Signature](f.info.TypeOf(lhs[1])) {
			continue
		}
		if f.keyOf(lhs[1]) == "" || f.declares(f.variable(lhs[1])) {
			continue // it is discarded, or each path has to call it
		}
		if f.isGivenContext(call, lhs[0]) {
			return true
		}
	}
	return false
}

// isGivenContext reports whether an argument of a call is ctx, or a call that derives from it.
func (c *checker) isGivenContext(call *ast.CallExpr, ctx ast.Expr) bool {
	key := c.keyOf(ctx)
	return key != "" && slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		derived, ok := ast.Unparen(arg).(*ast.CallExpr)
		return c.isCancellable(arg) && (c.keyOf(arg) == key || ok && c.isGivenContext(derived, ctx))
	})
}
