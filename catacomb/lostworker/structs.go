package lostworker

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// Storing a worker in a struct hands it on, unless all the code that can reach it
// there only uses it. That code is found in two ways. If the field is unexported, it
// is every mention of the field in the package. Otherwise, as for a config, it is
// wherever this one struct value goes.
//
// The functions here ignore the order of statements, and return one of three effects:
// ignores, reads or escapes.

// maxFieldDepth bounds how many structs deep a worker is followed.
const maxFieldDepth = 3

// A fieldPath names the fields that lead from a value to a worker inside it. It is
// empty if the value is the worker.
type fieldPath []string

func (p fieldPath) String() string { return strings.Join(p, ".") }

// A holder is a variable or field, and where in it the worker is.
type holder struct {
	v    *types.Var
	path string
}

var handedOn = use{effect: escapes}

func (c *checker) holdsWorker(field *types.Var) bool {
	return field.IsField() && c.isWorker(field.Type()) && !isCatacombOrTomb(field.Type())
}

// storing returns the use that puts a worker in a field, given what becomes of it
// there. A field that nothing uses may be there to keep the worker for good.
func storing(field *types.Var, later use) use {
	if later.effect != reads {
		return handedOn
	}
	return use{effect: escapes, lent: true, stored: true, field: field, omittedBy: later.omittedBy}
}

// useOfHolder returns what all the mentions of a variable or field do with a worker in it.
func (c *checker) useOfHolder(v *types.Var, path fieldPath) use {
	if v == nil || v.Kind() == types.PackageVar || v.Kind() == types.ResultVar || len(path) > maxFieldDepth {
		return handedOn
	}
	return c.remember(holder{v, path.String()}, func() (all use) {
		for _, cur := range c.identsOf(v) {
			if cur.ParentEdgeKind() == edge.SelectorExpr_Sel {
				cur = cur.Parent()
			} else if v.IsField() {
				continue // its declaration, or a literal's key
			}
			if all = join(all, c.useOfValue(cur, path)); all.effect == escapes {
				break
			}
		}
		return all
	})
}

// remember computes a holder's use once. Within a cycle, the worker is handed on.
func (c *checker) remember(key holder, compute func() use) use {
	u, ok := c.holders[key]
	if !ok {
		c.holders[key] = handedOn
		u = compute()
		c.holders[key] = u
	}
	return u
}

func join(a, b use) use {
	return use{effect: max(a.effect, b.effect), stored: a.stored || b.stored, omittedBy: cmp.Or(a.omittedBy, b.omittedBy)}
}

// useOfValue returns what the code around an expression does with a worker in its value.
func (c *checker) useOfValue(cur inspector.Cursor, path fieldPath) use {
	if len(path) == 0 {
		return c.useOfStoredWorker(cur)
	}
	parent := cur.Parent()
	switch kind, i := cur.ParentEdge(); kind {
	case edge.ParenExpr_X, edge.StarExpr_X:
		return c.useOfValue(parent, path)
	case edge.UnaryExpr_X:
		if parent.Node().(*ast.UnaryExpr).Op == token.AND {
			return c.useOfValue(parent, path)
		}
	case edge.BinaryExpr_X, edge.BinaryExpr_Y, edge.AssignStmt_Lhs, edge.ValueSpec_Names, edge.Field_Names:
		return use{}
	case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
		lhs, _ := sides(parent.Node())
		return c.useWhenAssigned(lhs[i], path)
	case edge.KeyValueExpr_Value, edge.CompositeLit_Elts:
		return c.useInLiteral(cur, path)
	case edge.SelectorExpr_X:
		return c.useOfSelection(parent, path)
	case edge.CallExpr_Args:
		return c.useAsConfig(parent.Node().(*ast.CallExpr), i, path)
	}
	return handedOn
}

func (c *checker) useOfStoredWorker(cur inspector.Cursor) use {
	switch u := c.useOf(cur, 0); {
	case u.effect == assigns:
		return use{}
	case u.effect == copies:
		return c.useOfHolder(c.variable(u.to), nil)
	case u.mayStop, u.effect > reads && !u.lent:
		return handedOn
	case u.effect == reads, u.lent, u.calls:
		return use{effect: reads, stored: u.stored}
	}
	return use{}
}

// useOfSelection is useOfValue for the struct x in x.f or x.M.
func (c *checker) useOfSelection(cur inspector.Cursor, path fieldPath) use {
	sel := c.info.Selections[cur.Node().(*ast.SelectorExpr)]
	if sel == nil {
		return handedOn
	}
	fn, isMethod := sel.Obj().(*types.Func)
	steps := sel.Index()
	if isMethod {
		steps = steps[:len(steps)-1]
	}
	t := sel.Recv()
	for _, index := range steps {
		s, ok := deref(t).Underlying().(*types.Struct)
		if !ok || len(path) == 0 {
			return handedOn
		}
		if s.Field(index).Name() != path[0] {
			return use{}
		}
		t, path = s.Field(index).Type(), path[1:]
	}
	switch {
	case !isMethod:
		return c.useOfValue(cur, path)
	case len(path) == 0: // a method of an embedded worker
		return handedOn
	}
	return c.useByCallee(c.declared[fn.Origin()], fn, 0, path)
}

// useWhenAssigned returns what becomes of a worker in a value that is assigned to an expression.
func (c *checker) useWhenAssigned(to ast.Expr, path fieldPath) use {
	switch to := ast.Unparen(to).(type) {
	case *ast.Ident:
		if to.Name == "_" {
			return use{}
		}
		return c.useOfHolder(c.variable(to), path)
	case *ast.SelectorExpr:
		sel, root := c.info.Selections[to], c.rootOf(to)
		if sel == nil || root != nil && root.Kind() == types.PackageVar {
			break
		}
		if u := c.useOfPrivateField(c.variable(to.Sel), path); u.effect != escapes {
			return u
		}
		if len(sel.Index()) == 1 && c.isOwnStruct(to.X) {
			return c.useWhenAssigned(to.X, append(fieldPath{to.Sel.Name}, path...))
		}
	}
	return handedOn
}

// isOwnStruct reports whether e is a struct, or a variable that only ever points to
// one that its function allocates. Any other pointer may have copies elsewhere.
func (c *checker) isOwnStruct(e ast.Expr) bool {
	if isStruct(c.info.TypeOf(e)) {
		return true
	}
	defs, ok := c.definitions(c.variable(e))
	return ok && !slices.ContainsFunc(defs, func(def operand) bool {
		switch e := c.unwrap(def.expr).(type) {
		case *ast.CompositeLit:
			return false
		case *ast.CallExpr:
			return !c.isBuiltin(e, "new")
		}
		return true
	})
}

// fieldInLiteral returns the field that the value at cur sets, if it is in a struct literal.
func (c *checker) fieldInLiteral(cur inspector.Cursor) *types.Var {
	lit := literalAround(cur)
	s, ok := deref(c.info.TypeOf(lit.Node().(ast.Expr))).Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	if pair, keyed := cur.Parent().Node().(*ast.KeyValueExpr); keyed {
		return c.variable(pair.Key)
	}
	return s.Field(cur.ParentEdgeIndex()).Origin()
}

func literalAround(element inspector.Cursor) inspector.Cursor {
	if element.ParentEdgeKind() == edge.KeyValueExpr_Value {
		element = element.Parent()
	}
	return element.Parent()
}

// useInLiteral returns what becomes of a worker in a value that is an element of a literal.
func (c *checker) useInLiteral(cur inspector.Cursor, path fieldPath) use {
	field := c.fieldInLiteral(cur)
	if field == nil {
		return handedOn
	}
	if u := c.useOfPrivateField(field, path); u.effect != escapes {
		return u
	}
	return c.useOfValue(literalAround(cur), append(fieldPath{field.Name()}, path...))
}

// useOfPrivateField is useOfHolder for a field that can be reached only by its own
// name, and only in this package. Any other field hands the worker on.
func (c *checker) useOfPrivateField(field *types.Var, path fieldPath) use {
	if field == nil || field.Exported() || field.Embedded() || c.converted.get(nil, c.convertedFields)[field] {
		return handedOn
	}
	return c.useOfHolder(field, path)
}

// convertedFields returns the fields that may also be another struct type's: those of
// a type that has no name, and of the types on both sides of a conversion.
func (c *checker) convertedFields() map[*types.Var]bool {
	all := make(map[*types.Var]bool)
	done := make(map[types.Type]bool)
	add := func(e ast.Expr) {
		if t := deref(c.info.TypeOf(e)); isStruct(t) && !done[t] {
			done[t] = true
			for _, field := range fieldsOf(t) {
				all[field.Origin()] = true
			}
		}
	}
	for cur := range c.root.Preorder((*ast.CallExpr)(nil), (*ast.StructType)(nil)) {
		switch n := cur.Node().(type) {
		case *ast.StructType:
			if cur.ParentEdgeKind() != edge.TypeSpec_Type {
				add(n)
			}
		case *ast.CallExpr:
			if c.info.Types[n.Fun].IsType() && isStruct(deref(c.info.TypeOf(n))) && !c.isNil(n.Args[0]) {
				add(n.Args[0])
				add(n)
			}
		}
	}
	return all
}
