package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// A context that is given to a constructor may be the worker's lifetime, as it is in
// Sexton, or cover only the call, as it does in Juju. This file tells which, and finds
// where one of the first sort is cancelled.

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

// givenStopSignal reports whether the worker is made with something other than a
// context that may tell it to stop, directly or in a config.
func (w *walker) givenStopSignal(s *state) bool {
	if w.site.allocated {
		return w.hasStopSignal(w.site.expr()) || w.hasStopSignal(s.start)
	}
	return slices.ContainsFunc(w.site.expr().(*ast.CallExpr).Args, func(arg ast.Expr) bool {
		lit, ok := w.unwrap(w.resolve(arg)).(*ast.CompositeLit)
		t := w.info.TypeOf(arg)
		return isStopSignal(t) || w.hasCatacombOrTomb(t) || ok && w.hasStopSignal(lit)
	})
}

func (c *checker) hasStopSignal(n ast.Node) bool {
	return anyExpr(n, func(e ast.Expr) bool { return isStopSignal(c.info.TypeOf(e)) })
}

// isStopSignal reports whether t is a channel of struct{}, or a struct with a context.
func isStopSignal(t types.Type) bool {
	if t == nil || isContext(t) {
		return false
	}
	if ch, ok := t.Underlying().(*types.Chan); ok {
		return ch.Dir() != types.SendOnly && isStruct(ch.Elem()) && len(fieldsOf(ch.Elem())) == 0
	}
	return slices.ContainsFunc(fieldsOf(t), func(field *types.Var) bool { return isContext(field.Type()) })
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
		return true // Sexton's own watchers take no context
	}
	_, declaring := qualifiedName(site.typ)
	return !usesSexton(c.pass.Pkg) && !usesSexton(declaring)
}

// isDetached reports whether f makes workers, and has finished with its contexts
// when it returns.
func (f *function) isDetached() bool {
	return f.detached.get(false, func() bool {
		if inSexton(f.pass.Pkg) || !slices.ContainsFunc(f.resultKinds(), func(k kind) bool { return k != borrowed }) {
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
	if cur.ParentEdgeKind() == edge.GoStmt_Call || f.info.Types[call.Fun].IsBuiltin() || anyExpr(call, f.mayReachWorker) {
		return true
	}
	results := resultTypes(f.info.TypeOf(call))
	if i := slices.IndexFunc(results, isContext); i >= 0 && !slices.ContainsFunc(results, isCatacombOrTomb) {
		derived, _ := sides(cur.Parent().Node())
		return len(derived) != len(results) || f.keepsContext(f.variable(derived[i]), seen)
	}
	return slices.ContainsFunc(results, func(t types.Type) bool {
		switch t.Underlying().(type) {
		case *types.Pointer, *types.Interface, *types.Chan, *types.Signature:
			return !isError(t)
		}
		return isStopSignal(t)
	})
}

// mayReachWorker reports whether a callee that is given e could stop f's new worker
// with it: e is a local worker, or a channel.
func (f *function) mayReachWorker(e ast.Expr) bool {
	v := f.variable(e)
	return v != nil && (underlyingIs[*types.Chan](v.Type()) || v.Kind() == types.LocalVar && f.isStoppable(v.Type()))
}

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
				if cur.ParentEdgeKind() != edge.AssignStmt_Lhs {
					continue
				}
				lhs, rhs := sides(cur.Parent().Node())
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
