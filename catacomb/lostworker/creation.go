package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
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

// A start is a statement that starts a worker which already exists.
type start struct {
	node ast.Node   // a call or a go statement
	root *types.Var // the variable that refers to the worker
	plan *ast.CompositeLit
}

// isDefinite reports whether s starts its worker in any state. A go statement counts
// as a start only if the worker is known not to be running yet.
func (s start) isDefinite() bool {
	_, call := s.node.(*ast.CallExpr)
	return call
}

func (f *function) creationSites() []*creationSite {
	return f.sites.get(nil, func() (all []*creationSite) {
		allocate := func(cur inspector.Cursor, t types.Type) {
			if isStruct(deref(t)) && (f.isStoppable(t) || hasCatacombOrTomb(t)) {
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
		if k == borrowed {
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

// starts returns the places where f starts a worker in one of its variables.
func (f *function) starts() []start {
	return f.startSites.get(nil, func() (all []start) {
		for cur := range f.ownNodes((*ast.CallExpr)(nil), (*ast.GoStmt)(nil)) {
			switch n := cur.Node().(type) {
			case *ast.GoStmt:
				for id := range cur.Preorder((*ast.Ident)(nil)) {
					v := f.variable(id.Node().(*ast.Ident))
					if f.declares(v) && !within(n, v.Pos()) && !isCatacombOrTomb(v.Type()) && f.isStoppable(v.Type()) {
						all = append(all, start{node: n, root: v})
					}
				}
			case *ast.CallExpr:
				if s := f.startedBy(n); f.declares(s.root) {
					all = append(all, s)
				}
			}
		}
		return all
	})
}

func (f *function) startedBy(call *ast.CallExpr) start {
	fn := typeutil.StaticCallee(f.info, call)
	if fn == nil || fn.Pkg() == nil {
		return start{}
	}
	if fn.Name() == "Invoke" && fn.Pkg().Name() == "catacomb" && len(call.Args) > 0 {
		plan, _ := f.resolve(call.Args[len(call.Args)-1]).(*ast.CompositeLit)
		return start{node: call, root: f.planSiteOwner(plan), plan: plan}
	}
	if v := f.tombOwner(call); v != nil {
		return start{node: call, root: v}
	}
	for i, r := range f.rolesOf(fn) {
		if arg := f.argument(call, i); r == startsWorker && arg != nil {
			return start{node: call, root: f.rootOf(arg)}
		}
	}
	return start{}
}

// tombOwner returns w for the call w.tomb.Go(f), if w is a worker.
func (c *checker) tombOwner(call *ast.CallExpr) *types.Var {
	fn := typeutil.StaticCallee(c.info, call)
	if fn == nil || fn.Name() != "Go" || c.receiverOf(call) == nil || fn.Pkg().Name() != "tomb" {
		return nil
	}
	if v := c.container(c.receiverOf(call)); v != nil && !isCatacombOrTomb(v.Type()) && hasCatacombOrTomb(v.Type()) {
		return v
	}
	return nil
}

// planSiteOwner returns the variable that contains a catacomb.Plan's Site, or nil.
func (c *checker) planSiteOwner(plan *ast.CompositeLit) *types.Var {
	if plan == nil {
		return nil
	}
	if name, _ := qualifiedName(c.info.TypeOf(plan)); name != "catacomb.Plan" {
		return nil
	}
	return c.container(fieldValue(plan, "Site"))
}

// container is like rootOf, but returns nil if e goes through a pointer field, whose
// target may be shared.
func (c *checker) container(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		if isStruct(c.info.TypeOf(e)) {
			return c.container(e.X)
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return c.container(e.X)
		}
	}
	return c.variable(e)
}

// startsLater reports whether f starts the worker that is created at site.
func (f *function) startsLater(site *creationSite) bool {
	return slices.ContainsFunc(f.starts(), func(s start) bool {
		from, _ := f.origins(f.operandOf(s.root))
		return slices.Contains(from, site)
	})
}

// operandOf returns an operand that stands for a variable's value.
func (c *checker) operandOf(v *types.Var) operand {
	if all := c.identsOf(v); len(all) > 0 {
		return operand{expr: all[0].Node().(ast.Expr)}
	}
	return operand{}
}
