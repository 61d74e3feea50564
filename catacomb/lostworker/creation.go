package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// A kind classifies a worker that a function returns. If the function can return
// several kinds, the smallest value applies.
type kind uint8

const (
	borrowed  kind = iota // may already have an owner
	inert                 // new, and does nothing until a catacomb takes it
	running               // new, and has to be stopped
	opaque                // new, and how it starts is unknown; assumed to be running
	unstarted             // new, and has yet to be started
	absent                // there is none: the function returns only nil
)

// A creationSite is an expression that gives a function a new, unowned worker: a
// call of a constructor, or the allocation of a struct.
type creationSite struct {
	cur         inspector.Cursor // a call, a composite literal, or the name in "var w T"
	resultIndex int              // which of a call's results
	typ         types.Type
	kind        kind
	allocated   bool // not a constructor's result
	unowned     bool // inert, and returned by Sexton itself, so certainly not registered
	trace       lazy[*trace]
}

func (site *creationSite) expr() ast.Expr { return site.cur.Node().(ast.Expr) }

func (f *function) creationSites() []*creationSite {
	return f.sites.get(nil, func() (all []*creationSite) {
		allocate := func(cur inspector.Cursor, t types.Type) {
			if isStruct(deref(t)) && (f.isStoppable(t) || f.hasCatacombOrTomb(t)) {
				all = append(all, &creationSite{cur: cur, typ: deref(t), kind: unstarted, allocated: true})
			}
		}
		for cur := range f.ownNodes((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil), (*ast.ValueSpec)(nil)) {
			switch n := cur.Node().(type) {
			case *ast.CompositeLit:
				allocate(cur, f.info.TypeOf(n))
			case *ast.ValueSpec:
				for i, name := range n.Names {
					if v := f.variable(name); v != nil && len(n.Values) == 0 && isStruct(v.Type()) {
						allocate(cur.ChildAt(edge.ValueSpec_Names, i), v.Type())
					}
				}
			case *ast.CallExpr:
				if fun := f.info.Types[n.Fun]; !fun.IsType() && !fun.IsBuiltin() {
					all = append(all, f.constructed(cur, n)...)
				} else if f.isBuiltin(n, "new") && f.info.Types[n.Args[0]].IsType() {
					allocate(cur, f.info.TypeOf(n))
				}
			}
		}
		return all
	})
}

// constructed returns a creation site for each new worker that a call returns.
func (f *function) constructed(cur inspector.Cursor, call *ast.CallExpr) (all []*creationSite) {
	results := resultTypes(f.info.TypeOf(call))
	if slices.ContainsFunc(results, underlyingIs[*types.Signature]) {
		return nil // it comes with a function that presumably stops it
	}
	for i, t := range results {
		if !f.isWorker(t) {
			continue
		}
		k := f.resultKind(call, i)
		if k == borrowed || k == absent {
			continue
		}
		if isInert(t) {
			k = inert
		}
		_, fn := f.callee(call)
		all = append(all, &creationSite{cur: cur, resultIndex: i, typ: t, kind: k, unowned: k == inert && fn != nil && inSexton(fn.Pkg())})
	}
	return all
}

// origins returns the creation sites that an operand may come from. It returns false
// if the operand may also be a worker from anywhere else.
func (f *function) origins(op operand) ([]*creationSite, bool) {
	var all []*creationSite
	seen := make(map[*types.Var]bool)
	var visit func(operand) bool
	visit = func(op operand) bool {
		if op.expr == nil || f.isNil(f.unwrap(op.expr)) {
			return true
		}
		e := f.unwrap(op.expr)
		for _, site := range f.creationSites() {
			if site.expr() == e && site.resultIndex == op.resultIndex {
				all = append(all, site)
				return true
			}
		}
		v := f.variable(e)
		if !f.declares(v) || seen[v] {
			return seen[v]
		}
		seen[v] = true
		for _, site := range f.creationSites() {
			if f.variable(site.expr()) == v {
				all = append(all, site)
			}
		}
		defs, ok := f.definitions(v)
		for _, def := range defs {
			ok = visit(def) && ok
		}
		return ok
	}
	ok := visit(op)
	return all, ok
}

// operandOf returns an operand that stands for a variable's value.
func (c *checker) operandOf(v *types.Var) operand {
	if all := c.identsOf(v); len(all) > 0 {
		return operand{expr: all[0].Node().(ast.Expr)}
	}
	return operand{}
}
