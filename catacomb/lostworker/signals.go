package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// This file finds the ways in which a worker may be told to stop, other than by its
// Kill method or by a context that is an argument of its constructor.

// givenStopSignal reports whether the worker is made with something that may tell it to
// stop, other than a context argument: directly, in a config or in an option.
func (w *walker) givenStopSignal(s *state) bool {
	if w.site.allocated {
		return w.hasStopSignal(w.site.expr()) || w.hasStopSignal(s.start)
	}
	return w.bringsStopSignal(w.site) || slices.ContainsFunc(w.site.expr().(*ast.CallExpr).Args, func(arg ast.Expr) bool {
		lit, ok := w.unwrap(w.resolve(arg)).(*ast.CompositeLit)
		t := w.info.TypeOf(arg)
		isOption := !isContext(t) && !w.isWorker(t) && anyExpr(w.resolve(arg), w.isCancellable) && isLive(t, 1)
		return isStopSignal(t) || w.hasCatacombOrTomb(t) || ok && w.hasStopSignal(lit) || isOption
	})
}

// sourceIsClosed reports whether the worker comes from a method of a variable or field
// that the package closes, as a subscription comes from a connection.
func (w *walker) sourceIsClosed() bool {
	call, ok := w.site.expr().(*ast.CallExpr)
	if !ok {
		return false
	}
	source := ast.Unparen(w.receiverOf(call))
	if field, ok := source.(*ast.SelectorExpr); ok {
		source = field.Sel
	}
	v := w.variable(source)
	if v == nil {
		return false
	}
	closed, ok := w.closed[v]
	if !ok {
		closed = slices.ContainsFunc(w.identsOf(v), func(cur inspector.Cursor) bool {
			if cur.ParentEdgeKind() == edge.SelectorExpr_Sel {
				cur = cur.Parent()
			}
			sel, ok := cur.Parent().Node().(*ast.SelectorExpr)
			if !ok {
				return false
			}
			fn, ok := w.info.Uses[sel.Sel].(*types.Func)
			return ok && stopName(fn.Name()) && isLikeClose(fn.Signature())
		})
		w.closed[v] = closed
	}
	return closed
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

// bringsStopSignal reports whether a constructor finds a context or a stop signal for
// itself, and not among its arguments.
func (c *checker) bringsStopSignal(site *creationSite) bool {
	call, ok := site.expr().(*ast.CallExpr)
	if !ok {
		return false
	}
	local, fn := c.callee(call)
	switch {
	case local != nil:
		return local.isSignalled()
	case fn != nil:
		return c.imported(fn).Signalled
	}
	s, _ := c.implementationsOf(call)
	return s.Signalled
}

// isSignalled reports whether f makes workers, and takes a context or a stop signal from
// its receiver or from a variable outside it, or calls a constructor that does.
func (f *function) isSignalled() bool {
	return f.signalled.get(true, func() bool {
		if inSexton(f.pass.Pkg) || !f.makesWorkers() {
			return false
		}
		isOutside := func(e ast.Expr) bool {
			v := f.variable(e)
			return v != nil && !v.IsField() && (v == f.sig.Recv() || !f.declares(v))
		}
		return slices.ContainsFunc(f.creationSites(), f.bringsStopSignal) || anyExpr(f.cur.Node(), func(e ast.Expr) bool {
			t := f.info.TypeOf(e)
			return (isContext(t) || underlyingIs[*types.Chan](t) && isStopSignal(t)) && anyExpr(e, isOutside)
		})
	})
}
