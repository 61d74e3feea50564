package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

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

// plansBesides returns the starts at which f invokes a plan, other than the given one.
func (f *function) plansBesides(node ast.Node) []start {
	return slices.DeleteFunc(slices.Clone(f.starts()), func(s start) bool { return s.plan == nil || s.node == node })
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
	if v := c.container(c.receiverOf(call)); v != nil && !isCatacombOrTomb(v.Type()) && c.hasCatacombOrTomb(v.Type()) {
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
