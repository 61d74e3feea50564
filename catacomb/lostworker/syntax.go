package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

func within(outer ast.Node, pos token.Pos) bool { return outer.Pos() <= pos && pos < outer.End() }

// variable returns the variable or field that e names, if e is an identifier.
func (c *checker) variable(e ast.Expr) *types.Var {
	id, _ := ast.Unparen(e).(*ast.Ident)
	if id == nil || id.Name == "_" {
		return nil
	}
	v, ok := c.info.ObjectOf(id).(*types.Var)
	if !ok {
		return nil
	}
	return v.Origin()
}

// rootOf returns x for x, &x, x.f.g and the like.
func (c *checker) rootOf(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		return c.rootOf(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return c.rootOf(e.X)
		}
	}
	return c.variable(e)
}

// unwrap strips from e what does not change which worker it is: parentheses,
// conversions, type assertions and the & before a struct.
func (c *checker) unwrap(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.unwrap(e.X)
	case *ast.TypeAssertExpr:
		return c.unwrap(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND && isStruct(c.info.TypeOf(e.X)) {
			return c.unwrap(e.X)
		}
	case *ast.CallExpr:
		if c.info.Types[e.Fun].IsType() && len(e.Args) == 1 {
			return c.unwrap(e.Args[0])
		}
	}
	return e
}

func (c *checker) isNil(e ast.Expr) bool { return c.info.Types[e].IsNil() }

func (c *checker) isBuiltin(call *ast.CallExpr, name string) bool {
	b, ok := typeutil.Callee(c.info, call).(*types.Builtin)
	return ok && b.Name() == name
}

// calleeName returns the last name in a call's function: F for x.y.F[T]().
func calleeName(call *ast.CallExpr) string {
	for e := call.Fun; ; {
		switch x := ast.Unparen(e).(type) {
		case *ast.Ident:
			return x.Name
		case *ast.SelectorExpr:
			return x.Sel.Name
		case *ast.IndexExpr:
			e = x.X
		case *ast.IndexListExpr:
			e = x.X
		default:
			return ""
		}
	}
}

// receiverOf returns x for the method call x.M().
func (c *checker) receiverOf(call *ast.CallExpr) ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if s := c.info.Selections[sel]; s != nil && s.Kind() == types.MethodVal {
			return sel.X
		}
	}
	return nil
}

// sides returns the two sides of an assignment or a variable declaration.
func sides(n ast.Node) (lhs, rhs []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs, n.Rhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}, nil
	case *ast.ValueSpec:
		for _, name := range n.Names {
			lhs = append(lhs, name)
		}
		return lhs, n.Values
	}
	return nil, nil
}

// An operand is one value of an expression that may have several.
type operand struct {
	expr        ast.Expr // nil: a zero value
	resultIndex int
}

// nth returns the i'th of the values that a list of expressions yields.
func nth(list []ast.Expr, i int) operand {
	switch len(list) {
	case 0:
		return operand{}
	case 1:
		return operand{list[0], i}
	}
	return operand{list[i], 0}
}

// fieldValue returns the value that a keyed struct literal gives a field.
func fieldValue(lit *ast.CompositeLit, name string) ast.Expr {
	for _, elt := range lit.Elts {
		if kv, ok := elt.(*ast.KeyValueExpr); ok {
			if key, ok := kv.Key.(*ast.Ident); ok && key.Name == name {
				return kv.Value
			}
		}
	}
	return nil
}

// anyExpr reports whether match holds for an expression in n.
func anyExpr(n ast.Node, match func(ast.Expr) bool) bool {
	for n := range ast.Preorder(n) {
		if e, ok := n.(ast.Expr); ok && match(e) {
			return true
		}
	}
	return false
}
