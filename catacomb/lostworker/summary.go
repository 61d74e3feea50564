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
	Results   []kind
	Params    []role       // the receiver at index 0, then the parameters
	Fields    []fieldInUse // the workers in its struct parameters that it does not hand on
	Detached  bool         // the workers that it returns outlive its context
	Signalled bool         // they may end by a context or a channel that is not an argument
	Shared    bool         // it is a method, and returns a worker that it keeps or has handed on
}

func (*summary) AFact() {}

func (s *summary) String() string {
	return fmt.Sprintf("%+v", *s)
}

func (f *function) exportSummary() {
	if f.obj == nil {
		return
	}
	s := f.resultSummary()
	s.Params, s.Fields = f.roles(), f.fieldsInUse()
	if f.makesWorkers() || slices.ContainsFunc(s.Params, func(r role) bool { return r != noRole }) || len(s.Fields) > 0 || s.Shared {
		f.pass.ExportObjectFact(f.obj, &s)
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

// resultsOf returns the part of a function's summary that is about its results.
func (c *checker) resultsOf(fn *types.Func) summary {
	if local := c.declared[fn.Origin()]; local != nil {
		return local.resultSummary()
	}
	return c.imported(fn)
}

func (f *function) resultSummary() summary {
	return summary{Results: f.resultKinds(), Detached: f.isDetached(), Signalled: f.isSignalled(), Shared: f.sharesResult()}
}

func (f *function) makesWorkers() bool {
	return slices.ContainsFunc(f.resultKinds(), func(k kind) bool { return k != borrowed })
}

// resultKind tells a constructor from a getter, by its body if that can be found.
func (c *checker) resultKind(call *ast.CallExpr, i int) kind {
	local, fn := c.callee(call)
	switch {
	case local != nil:
		return at(local.resultKinds(), i)
	case fn != nil:
		return at(c.imported(fn).Results, i)
	}
	return c.dynamicKind(call, i)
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
	} else if len(sites) == 0 {
		return absent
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

// sharesResult reports whether f is a method that is seen to return a worker which has
// another holder. A borrowed result may only be of unknown origin.
func (f *function) sharesResult() bool {
	if f.sig.Recv() == nil || f.sig.Results().Len() == 0 || !f.isWorker(f.sig.Results().At(0).Type()) || at(f.resultKinds(), 0) != borrowed {
		return false
	}
	for cur := range f.ownNodes((*ast.ReturnStmt)(nil)) {
		op := nth(cur.Node().(*ast.ReturnStmt).Results, 0)
		if op.expr == nil {
			op = f.operandOf(f.sig.Results().At(0))
		}
		e := f.unwrap(f.resolve(op.expr))
		if element, ok := e.(*ast.IndexExpr); ok {
			e = element.X
		}
		if f.rootOf(e) == f.sig.Recv() {
			return true
		}
		if sites, ok := f.origins(op); ok && slices.ContainsFunc(sites, func(site *creationSite) bool {
			return slices.Contains(f.follow(site).returns, returned{0, borrowed})
		}) {
			return true
		}
	}
	return false
}

// allocatedKind gives the kind of a struct that f returns without starting it.
func (f *function) allocatedKind(site *creationSite) kind {
	if f.hasCatacombOrTomb(site.typ) {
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
