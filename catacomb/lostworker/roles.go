package lostworker

import (
	"go/ast"
	"go/types"
	"slices"
)

// A role says what a function does with a worker that it is given.
type role uint8

const (
	noRole       role = iota // the default: a method borrows its receiver, a function keeps its argument
	keepsWorker              // a method stops its receiver or hands it on
	startsWorker             // it starts the worker, which stays the caller's
	omitsWorker              // it sets up an owner for workers and leaves this one out
	readsWorker              // it only uses the worker
	storesWorker             // it keeps the worker in a struct, where it is only used
)

func (c *checker) rolesOf(fn *types.Func) []role {
	if local := c.declared[fn.Origin()]; local != nil {
		return local.roles()
	}
	return c.imported(fn).Params
}

// argument returns the expression for an index into a summary's Params, or nil.
func (c *checker) argument(call *ast.CallExpr, index int) ast.Expr {
	if index == 0 {
		return c.receiverOf(call)
	}
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if s := c.info.Selections[sel]; s != nil && s.Kind() == types.MethodExpr {
			return nil
		}
	}
	return at(call.Args, index-1)
}

func (f *function) roles() []role {
	return f.paramRoles.get([]role{keepsWorker}, func() []role {
		if inSexton(f.pass.Pkg) {
			return nil
		}
		var roles []role
		for _, v := range f.params() {
			roles = append(roles, f.roleOf(v))
		}
		return roles
	})
}

// mayBeWorker reports whether a parameter may be a worker, or part of one, other
// than a bare catacomb or tomb.
func (c *checker) mayBeWorker(v *types.Var) bool {
	return v != nil && !isCatacombOrTomb(v.Type()) && (c.isStoppable(v.Type()) || c.hasCatacombOrTomb(v.Type()))
}

func (f *function) roleOf(v *types.Var) role {
	if !f.mayBeWorker(v) {
		return noRole
	}
	direct := f.strongestUse(v)
	var eventual use // also in the functions and fields that it reaches
	isArgument := v.Kind() != types.RecvVar && f.isWorker(v.Type())
	if isArgument {
		eventual = f.useOfHolder(v, nil)
	}
	switch {
	case direct.effect > reads && eventual.effect != reads:
		return keepsWorker
	case direct.effect > reads:
		if f.isWatcher(v.Type()) && f.registersAnother(v) {
			return omitsWorker
		}
	case slices.ContainsFunc(f.starts(), func(s start) bool { return s.root == v && s.isDefinite() }):
		return startsWorker
	case !isArgument:
		return noRole
	case direct.omittedBy != nil,
		direct.effect == reads && slices.ContainsFunc(f.starts(), start.isDefinite),
		f.registersAnother(v):
		return omitsWorker
	}
	switch {
	case eventual.effect != reads:
		return noRole
	case eventual.stored:
		return storesWorker
	}
	return readsWorker
}

// registersAnother reports whether f gives workers to a catacomb, and hands on a
// parameter other than v.
func (f *function) registersAnother(v *types.Var) bool {
	handsOn := func(other *types.Var) bool {
		return other != v && f.mayBeWorker(other) && f.strongestUse(other).effect > stops && f.useOfHolder(other, nil).effect == escapes
	}
	return slices.ContainsFunc(f.params()[1:], handsOn) && anyExpr(f.cur.Node(), func(e ast.Expr) bool {
		call, ok := e.(*ast.CallExpr)
		if !ok {
			return false
		}
		_, fn := f.callee(call)
		return fn != nil && fn.Pkg() != nil && fn.Pkg().Name() == "catacomb" && (fn.Name() == "Add" || fn.Name() == "Invoke")
	})
}
