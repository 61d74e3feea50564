package lostworker

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// A summary is the fact that tells other packages what a function does with
// workers. A function without one returns borrowed workers and has no roles.
type summary struct {
	Results []kind
	Params  []role // the receiver at index 0, then the parameters
}

func (*summary) AFact() {}

func (s *summary) String() string {
	return fmt.Sprintf("results %d, parameters %d", s.Results, s.Params)
}

// A role says what a function does with a worker that it is given.
type role uint8

const (
	noRole       role = iota // the default: a method borrows its receiver, a function keeps its argument
	keepsWorker              // a method stops its receiver or hands it on
	startsWorker             // it starts the worker, which stays the caller's
	omitsWorker              // it sets up an owner for workers and leaves this one out
)

func (f *function) exportSummary() {
	if f.obj == nil {
		return
	}
	s := &summary{Results: f.resultKinds(), Params: f.roles()}
	if slices.ContainsFunc(s.Results, func(k kind) bool { return k != borrowed }) ||
		slices.ContainsFunc(s.Params, func(r role) bool { return r != noRole }) {
		f.pass.ExportObjectFact(f.obj, s)
	}
}

func (c *checker) imported(fn *types.Func) summary {
	var s summary
	if fn.Pkg() != nil && fn.Pkg() != c.pass.Pkg {
		c.pass.ImportObjectFact(fn.Origin(), &s)
	}
	return s
}

func at[T any](list []T, i int) (zero T) {
	if i < len(list) {
		return list[i]
	}
	return zero
}

// resultKind tells a constructor from a getter: by its body if that can be
// found, and otherwise by its name.
func (c *checker) resultKind(call *ast.CallExpr, i int) kind {
	local, fn := c.callee(call)
	switch {
	case local != nil:
		return at(local.resultKinds(), i)
	case fn != nil:
		return at(c.imported(fn).Results, i)
	case c.givenOwner(call):
		return borrowed
	case constructorName(calleeName(call)):
		return running
	}
	if named, ok := types.Unalias(c.info.TypeOf(call.Fun)).(*types.Named); ok && constructorName(named.Obj().Name()) {
		return running
	}
	return borrowed
}

// givenOwner reports whether a call is given a catacomb or a test, either of
// which it may make the owner of a worker.
func (c *checker) givenOwner(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		t := c.info.TypeOf(arg)
		return t != nil && (isCatacombOrTomb(t) || method(t, "Cleanup") != nil)
	})
}

func (f *function) resultKinds() []kind {
	return f.results.get(nil, func() []kind {
		kinds := make([]kind, f.sig.Results().Len())
		for i := range kinds {
			if f.isWorker(f.sig.Results().At(i).Type()) {
				kinds[i] = f.returned(i)
			}
		}
		return kinds
	})
}

// returned gives the kind of f's i'th result. It is borrowed unless every
// worker returned there was made by f and has gone nowhere else.
func (f *function) returned(i int) kind {
	result := f.sig.Results().At(i)
	if f.obj != nil && f.obj.Exported() && inSexton(f.obj.Pkg()) {
		switch {
		case isInert(result.Type()):
			return inert
		case f.name() == "NewEngine":
			return running
		}
		return borrowed
	}
	var sites []*creationSite
	for cur := range f.ownNodes((*ast.ReturnStmt)(nil)) {
		op := nth(cur.Node().(*ast.ReturnStmt).Results, i)
		if op.expr == nil {
			op = f.operandOf(result)
		}
		from, ok := f.origins(op)
		if !ok {
			return borrowed
		}
		sites = append(sites, from...)
	}
	if len(sites) == 0 && constructorName(f.name()) {
		return running // a stub, perhaps for another platform
	}
	var kinds []kind
	for _, site := range sites {
		t := f.follow(site)
		if t.incomplete {
			return borrowed
		}
		for _, r := range t.returns {
			switch {
			case r.index != i:
			case r.kind == unstarted && site.allocated:
				kinds = append(kinds, f.allocatedKind(site))
			default:
				kinds = append(kinds, r.kind)
			}
		}
	}
	if len(kinds) == 0 {
		return borrowed
	}
	return slices.Min(kinds)
}

// allocatedKind gives the kind of a struct that f returns without starting it.
func (f *function) allocatedKind(site *creationSite) kind {
	if hasCatacombOrTomb(site.typ) {
		return unstarted
	}
	lit, _ := site.expr().(*ast.CompositeLit)
	k := opaque
	if ptr := types.NewPointer(site.typ); method(ptr, "Start") != nil || method(ptr, "Run") != nil {
		k = unstarted
	}
	fields := site.typ.Underlying().(*types.Struct)
	wraps := false
	for i := range fields.NumFields() {
		field := fields.Field(i)
		var value ast.Expr
		if lit != nil && len(lit.Elts) > 0 {
			value = fieldValue(lit, field.Name())
			if _, keyed := lit.Elts[0].(*ast.KeyValueExpr); !keyed {
				value = lit.Elts[i]
			}
		}
		if f.isStoppable(field.Type()) && (value != nil || f.setsFields()) {
			wraps, k = true, min(k, f.wrappedKind(value))
		}
	}
	if !wraps && !constructorName(f.name()) && f.mayBeHandle(site) {
		return borrowed
	}
	return k
}

// mayBeHandle reports whether a struct may only be a handle to an existing worker: f
// fills it from variables, and uses a parameter or other non-local variable.
func (f *function) mayBeHandle(site *creationSite) bool {
	filled := f.setsFields() || anyExpr(site.expr(), func(e ast.Expr) bool {
		v := f.variable(e)
		return v != nil && !v.IsField()
	})
	body, _ := f.cur.LastChild()
	return filled && anyExpr(body.Node(), func(e ast.Expr) bool {
		v := f.variable(e)
		return v != nil && !v.IsField() && !within(body.Node(), v.Pos())
	})
}

func (f *function) setsFields() bool {
	for cur := range f.ownNodes((*ast.SelectorExpr)(nil)) {
		if cur.ParentEdgeKind() == edge.AssignStmt_Lhs {
			return true
		}
	}
	return false
}

// wrappedKind gives the kind of a worker that is put in a wrapper.
func (f *function) wrappedKind(value ast.Expr) kind {
	from, ok := f.origins(operand{expr: value})
	if !ok || len(from) == 0 {
		return borrowed
	}
	k := unstarted
	for _, site := range from {
		t := f.follow(site)
		if t.incomplete || len(t.escapesAt) > 1 { // somebody besides the wrapper has it
			return borrowed
		}
		k = min(k, site.kind)
	}
	return k
}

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
	return f.params.get([]role{keepsWorker}, func() []role {
		if inSexton(f.pass.Pkg) {
			return nil
		}
		vars := slices.AppendSeq([]*types.Var{f.sig.Recv()}, f.sig.Params().Variables())
		roles := make([]role, len(vars))
		uses := make([]use, len(vars))
		var takesOne bool
		for i, v := range vars {
			if v == nil || isCatacombOrTomb(v.Type()) || !f.isStoppable(v.Type()) && !hasCatacombOrTomb(v.Type()) {
				vars[i] = nil
				continue
			}
			uses[i] = f.strongestUse(v)
			takesOne = takesOne || i > 0 && uses[i].effect > stops
		}
		for i, v := range vars {
			switch u := uses[i]; {
			case v == nil:
			case u.effect > reads:
				roles[i] = keepsWorker
			case slices.ContainsFunc(f.starts(), func(s start) bool { return s.root == v && s.isDefinite() }):
				roles[i] = startsWorker
			case i == 0 || !f.isWorker(v.Type()):
			case u.omittedBy != nil,
				u.effect == reads && slices.ContainsFunc(f.starts(), start.isDefinite),
				takesOne && f.registers():
				roles[i] = omitsWorker
			}
		}
		return roles
	})
}

// registers reports whether f gives workers to a catacomb.
func (f *function) registers() bool {
	return anyExpr(f.cur.Node(), func(e ast.Expr) bool {
		call, ok := e.(*ast.CallExpr)
		if !ok {
			return false
		}
		_, fn := f.callee(call)
		return fn != nil && fn.Pkg() != nil && fn.Pkg().Name() == "catacomb" && (fn.Name() == "Add" || fn.Name() == "Invoke")
	})
}
