package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// A context that is given to a constructor may be the worker's lifetime, as it is in
// Sexton, or cover only the call, as it does in Juju. This file tells which.

// endsWithContext reports whether the worker may end with a context that it was given.
func (w *walker) endsWithContext(s *state) bool {
	if call, ok := s.start.(*ast.CallExpr); ok && call == w.site.expr() {
		return slices.ContainsFunc(call.Args, w.isCancellable) && !w.outlivesContext(w.site)
	}
	return s.start != nil && anyExpr(s.start, w.isCancellable)
}

// isCancellable reports whether e is a context that can end.
func (c *checker) isCancellable(e ast.Expr) bool {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && slices.Contains([]string{"Background", "TODO", "WithoutCancel"}, calleeName(call)) {
		return false
	}
	return isContext(c.info.TypeOf(e))
}

// outlivesContext reports whether a constructor's context covers only the call.
func (c *checker) outlivesContext(site *creationSite) bool {
	call := site.expr().(*ast.CallExpr)
	local, fn := c.callee(call)
	switch {
	case local != nil:
		return local.isDetached()
	case fn != nil:
		return c.imported(fn).Detached
	}
	if s, ok := c.implementationsOf(call); ok && at(s.Results, site.resultIndex) == running {
		return s.Detached
	}
	if types.IsInterface(site.typ) && watchName(calleeName(call)) {
		// Sexton's own watchers take no context. But a program that is built on it may rely
		// on the context for a function value, or where it has no catacomb to add one to.
		return !usesSexton(c.pass.Pkg) || c.receiverOf(call) != nil && c.hasCatacombInReach(site.cur)
	}
	_, declaring := qualifiedName(site.typ)
	return !usesSexton(c.pass.Pkg) && !usesSexton(declaring)
}

// hasCatacombInReach reports whether a function around cur has a catacomb in its receiver or parameters.
func (c *checker) hasCatacombInReach(cur inspector.Cursor) bool {
	for outer := range cur.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		f := c.functions[outer.Node()]
		if f != nil && slices.ContainsFunc(f.params(), func(v *types.Var) bool { return v != nil && c.hasCatacombOrTomb(v.Type()) }) {
			return true
		}
	}
	return false
}

// isDetached reports whether f makes workers, and has finished with its contexts
// when it returns.
func (f *function) isDetached() bool {
	return f.detached.get(false, func() bool {
		if inSexton(f.pass.Pkg) || !f.makesWorkers() {
			return false
		}
		seen := make(map[*types.Var]bool)
		return !slices.ContainsFunc(f.params()[1:], func(v *types.Var) bool {
			return isContext(v.Type()) && f.keepsContext(v, seen)
		})
	})
}

// keepsContext reports whether anything may use the context in v after f has returned.
func (f *function) keepsContext(v *types.Var, seen map[*types.Var]bool) bool {
	if !f.declares(v) || seen[v] {
		return !seen[v]
	}
	seen[v] = true
	return slices.ContainsFunc(f.identsOf(v), func(cur inspector.Cursor) bool {
		if f.enclosing(cur) != f {
			return true
		}
		switch cur.ParentEdgeKind() {
		case edge.Field_Names, edge.AssignStmt_Lhs:
			return false
		case edge.SelectorExpr_X: // its channel is kept unless it is received from at once
			return cur.Parent().Node().(*ast.SelectorExpr).Sel.Name == "Done" && cur.Parent().Parent().ParentEdgeKind() != edge.UnaryExpr_X
		case edge.CallExpr_Args:
			return f.callKeepsContext(cur.Parent(), seen)
		}
		return true
	})
}

// callKeepsContext reports whether a call may leave something that uses its context.
// A request that returns plain data does not.
func (f *function) callKeepsContext(cur inspector.Cursor, seen map[*types.Var]bool) bool {
	call := cur.Node().(*ast.CallExpr)
	if i := slices.IndexFunc(f.creationSites(), func(site *creationSite) bool { return site.cur == cur }); i >= 0 {
		return !f.outlivesContext(f.creationSites()[i])
	}
	if cur.ParentEdgeKind() == edge.GoStmt_Call || f.info.Types[call.Fun].IsBuiltin() || f.mayReachWorker(call) {
		return true
	}
	results := resultTypes(f.info.TypeOf(call))
	if i := slices.IndexFunc(results, isContext); i >= 0 && !slices.ContainsFunc(results, isCatacombOrTomb) {
		derived, _ := sides(cur.Parent().Node())
		return len(derived) != len(results) || f.keepsContext(f.variable(derived[i]), seen)
	}
	return slices.ContainsFunc(results, func(t types.Type) bool { return underlyingIs[*types.Pointer](t) && !isError(t) || isLive(t, 2) })
}

// isLive reports whether t is a channel, a function or an interface other than an error,
// or holds one within the given depth. Code may go on running behind any of those.
func isLive(t types.Type, depth int) bool {
	switch u := t.Underlying().(type) {
	case *types.Interface, *types.Chan, *types.Signature:
		return !isError(t)
	case *types.Struct:
		return depth > 0 && slices.ContainsFunc(fieldsOf(t), func(field *types.Var) bool { return isLive(field.Type(), depth-1) })
	case interface{ Elem() types.Type }:
		return depth > 0 && isLive(u.Elem(), depth-1)
	}
	return false
}

// mayReachWorker reports whether a call could stop f's new worker. It could through a
// channel and, once the worker exists, through any local variable such as its plan.
func (f *function) mayReachWorker(call *ast.CallExpr) bool {
	exists := slices.ContainsFunc(f.creationSites(), func(site *creationSite) bool { return site.expr().Pos() < call.End() })
	return anyExpr(call, func(e ast.Expr) bool {
		v := f.variable(e)
		if v == nil {
			return false
		}
		t, local := v.Type(), v.Kind() == types.LocalVar || v.Kind() == types.ResultVar
		plain := underlyingIs[*types.Basic](t) || isError(t) || isContext(t)
		return underlyingIs[*types.Chan](t) || local && (f.isStoppable(t) || exists && !plain)
	})
}
