package lostworker

import (
	"go/ast"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/cfg"
	"golang.org/x/tools/go/types/typeutil"
)

// A function is a declared function or a literal, with a body.
type function struct {
	*checker
	cur   inspector.Cursor
	obj   *types.Func // nil for a literal
	sig   *types.Signature
	graph *cfg.CFG

	sites      lazy[[]*creationSite]
	startSites lazy[[]start]
	results    lazy[[]kind]
	paramRoles lazy[[]role]
	detached   lazy[bool]
	signalled  lazy[bool]
	tested     lazy[map[string]int]
}

// A lazy is a value that is computed once. A recursive call during the computation
// gets a conservative placeholder.
type lazy[T any] struct {
	value T
	begun bool
}

func (l *lazy[T]) get(placeholder T, compute func() T) T {
	if !l.begun {
		l.begun, l.value = true, placeholder
		l.value = compute()
	}
	return l.value
}

func (c *checker) newFunction(cur inspector.Cursor) *function {
	f := &function{checker: c, cur: cur}
	switch n := cur.Node().(type) {
	case *ast.FuncDecl:
		if f.obj, _ = c.info.Defs[n.Name].(*types.Func); f.obj != nil {
			f.sig, f.graph = f.obj.Signature(), c.cfgs.FuncDecl(n)
		}
	case *ast.FuncLit:
		f.sig, _ = c.info.TypeOf(n).(*types.Signature)
		f.graph = c.cfgs.FuncLit(n)
	}
	if f.sig == nil || f.graph == nil {
		return nil
	}
	c.functions[cur.Node()] = f
	if f.obj != nil {
		c.declared[f.obj] = f
	}
	return f
}

// enclosing returns the innermost function around cur, or nil.
func (c *checker) enclosing(cur inspector.Cursor) *function {
	for outer := range cur.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		return c.functions[outer.Node()]
	}
	return nil
}

func (f *function) name() string {
	if f.obj == nil {
		return ""
	}
	return f.obj.Name()
}

func (f *function) isMain() bool {
	return f.name() == "main" && f.sig.Recv() == nil && f.pass.Pkg.Name() == "main"
}

func (f *function) isInit() bool { return f.name() == "init" && f.sig.Recv() == nil }

// params returns f's receiver, which may be nil, and then its parameters.
func (f *function) params() []*types.Var {
	return slices.AppendSeq([]*types.Var{f.sig.Recv()}, f.sig.Params().Variables())
}

// ownNodes yields f's nodes of the given types, skipping nested function literals.
func (f *function) ownNodes(filter ...ast.Node) iter.Seq[inspector.Cursor] {
	return func(yield func(inspector.Cursor) bool) {
		more := true
		f.cur.Inspect(append(filter, (*ast.FuncLit)(nil)), func(cur inspector.Cursor) bool {
			if _, lit := cur.Node().(*ast.FuncLit); lit {
				return cur == f.cur
			}
			more = more && yield(cur)
			return more
		})
	}
}

// declares reports whether v is a parameter, result or local variable of f.
func (f *function) declares(v *types.Var) bool {
	return v != nil && !v.IsField() && v.Pkg() == f.pass.Pkg && within(f.cur.Node(), v.Pos())
}

// definitions returns every value that is assigned to v. It returns false if
// there may be others, because v is a parameter or its address is taken, say.
func (c *checker) definitions(v *types.Var) ([]operand, bool) {
	if v == nil || v.Kind() != types.LocalVar && v.Kind() != types.ResultVar {
		return nil, false
	}
	var all []operand
	for _, cur := range c.identsOf(v) {
		for cur.ParentEdgeKind() == edge.ParenExpr_X {
			cur = cur.Parent()
		}
		switch kind, i := cur.ParentEdge(); kind {
		case edge.AssignStmt_Lhs, edge.ValueSpec_Names:
			_, rhs := sides(cur.Parent().Node())
			all = append(all, nth(rhs, i))
		case edge.Field_Names:
			all = append(all, operand{})
		case edge.RangeStmt_Key, edge.RangeStmt_Value:
			return nil, false
		case edge.UnaryExpr_X:
			if !isStruct(v.Type()) && underlyingIs[*types.Pointer](c.info.TypeOf(cur.Parent().Node().(ast.Expr))) {
				return nil, false
			}
		}
	}
	return all, len(all) > 0
}

// resolve returns the value of e if e is a variable that is assigned exactly once,
// and otherwise e itself.
func (c *checker) resolve(e ast.Expr) ast.Expr {
	if defs, ok := c.definitions(c.variable(e)); ok && len(defs) == 1 && defs[0].expr != nil && defs[0].resultIndex == 0 {
		e = defs[0].expr
	}
	return ast.Unparen(e)
}

// callee returns what a call runs, as far as is known: a function with a body
// in this package, or one declared elsewhere. Both are nil for a dynamic call.
func (c *checker) callee(call *ast.CallExpr) (*function, *types.Func) {
	if fn := typeutil.StaticCallee(c.info, call); fn != nil {
		return c.declared[fn.Origin()], fn.Origin()
	}
	switch e := c.resolve(call.Fun).(type) {
	case *ast.FuncLit:
		return c.functions[e], nil
	case *ast.Ident, *ast.SelectorExpr:
		if fn := typeutil.StaticCallee(c.info, &ast.CallExpr{Fun: e}); fn != nil {
			return c.declared[fn.Origin()], fn.Origin()
		}
	}
	return nil, nil
}

// isFatal reports whether n is a call that does not return although the flow
// graph says that it may: t.Fatal on an interface, or a helper that ends in it.
func (c *checker) isFatal(n ast.Node, depth int) bool {
	stmt, ok := n.(*ast.ExprStmt)
	if !ok {
		return false
	}
	call, ok := ast.Unparen(stmt.X).(*ast.CallExpr)
	if !ok {
		return false
	}
	if fatalName(calleeName(call)) {
		return true
	}
	helper, fn := c.callee(call)
	if fn != nil && c.cfgs.NoReturn(fn) {
		return true
	}
	if helper == nil || depth == 0 {
		return false
	}
	for range helper.ownNodes((*ast.ReturnStmt)(nil)) {
		return false
	}
	body, _ := helper.cur.LastChild()
	last, ok := body.LastChild()
	return ok && c.isFatal(last.Node(), depth-1)
}
