package lostworker

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// This file follows a worker into a callback, as in withLedger(func(l *Ledger) {...}),
// when every function that the callback can be is in view. Like structs.go, it returns
// ignores, reads or escapes.

// useByCallback returns what the function e does with a worker as its i'th argument.
func (c *checker) useByCallback(e ast.Expr, i int) use {
	if local, _ := c.callee(&ast.CallExpr{Fun: e}); local != nil && local.sig.Recv() == nil && !local.sig.Variadic() {
		return c.useOfHolder(at(local.params(), i+1), nil)
	}
	v := c.variable(e)
	if v == nil || v.Kind() != types.ParamVar {
		return handedOn
	}
	return c.remember(holder{v, fmt.Sprint("argument ", i)}, func() (all use) {
		values, ok := c.valuesOfParam(v)
		if !ok {
			return handedOn
		}
		for _, value := range values {
			if !c.isNil(value) {
				all = join(all, c.useByCallback(value, i))
			}
		}
		return all
	})
}

// valuesOfParam returns what each caller passes for v. It returns false if v may
// have other values.
func (c *checker) valuesOfParam(v *types.Var) (all []ast.Expr, ok bool) {
	mentions := c.identsOf(v)
	if slices.ContainsFunc(mentions, func(cur inspector.Cursor) bool {
		return cur.ParentEdgeKind() == edge.AssignStmt_Lhs || cur.ParentEdgeKind() == edge.UnaryExpr_X
	}) {
		return nil, false
	}
	f := c.enclosing(mentions[0])
	if f == nil || !slices.Contains(f.params(), v) {
		return nil, false
	}
	for _, cur := range f.references() {
		call, called := cur.Parent().Node().(*ast.CallExpr)
		if !called || call.Fun != cur.Node() || len(call.Args) != f.sig.Params().Len() {
			return nil, false
		}
		all = append(all, call.Args[slices.Index(f.params(), v)-1])
	}
	return all, len(all) > 0
}

// references returns every use of f's name, or nil if some may be out of view.
func (f *function) references() []inspector.Cursor {
	var name types.Object
	if f.obj != nil && !f.obj.Exported() && f.sig.Recv() == nil {
		name = f.obj
	} else if kind, i := f.cur.ParentEdge(); kind == edge.AssignStmt_Rhs {
		lhs, _ := sides(f.cur.Parent().Node())
		if v := f.variable(lhs[i]); v != nil && v.Kind() == types.LocalVar {
			name = v
		}
	}
	return slices.DeleteFunc(slices.Clone(f.identsOf(name)), func(cur inspector.Cursor) bool {
		return cur.Node().Pos() == name.Pos()
	})
}
