package names

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"
)

// A finder names the locks in the expressions of one package.
type finder struct {
	info     *types.Info
	function *ast.FuncDecl             // that is being read, or nil
	values   map[types.Object]ast.Expr // the first value of each local variable
}

// A place is where a lock, or something that leads to one, is declared.
type place struct {
	Name
	receiver bool // it is the receiver of f.function, or part of a mutex that is
}

func (f *finder) noteValues(node ast.Node) {
	if s, ok := node.(*ast.AssignStmt); ok && s.Tok == token.DEFINE && len(s.Lhs) == len(s.Rhs) {
		for i, left := range s.Lhs {
			if id, ok := left.(*ast.Ident); ok && f.info.Defs[id] != nil {
				f.values[f.info.Defs[id]] = s.Rhs[i]
			}
		}
	}
}

// nameOfCall names the lock that a call of method takes, if it takes one.
func (f *finder) nameOfCall(method *ast.SelectorExpr) (Name, bool) {
	p, t := f.receiverOf(method)
	switch {
	case t == nil:
		return Name{}, false
	case method.Sel.Name == "Do":
		if !isSync(t, "Once") {
			return Name{}, false
		}
		p.Class = false // each runs its own function, and only once
	case !isMutex(t) && !types.IsInterface(t):
		return Name{}, false
	case p.receiver && takesLock(f.function.Name.Name):
		return Name{}, true
	}
	return p.Name, p.Package != nil
}

// receiverOf returns what a method is called on, which may be embedded, and its
// type. That is nil if it is no method.
func (f *finder) receiverOf(method *ast.SelectorExpr) (place, types.Type) {
	selection := f.info.Selections[method]
	if selection == nil || selection.Kind() != types.MethodVal {
		return place{}, nil
	}
	path := selection.Index()
	return f.follow(f.placeOf(method.X), selection.Recv(), path[:len(path)-1])
}

// placeOf returns the zero place if nothing declares the value of e.
func (f *finder) placeOf(e ast.Expr) place {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return f.variable(f.info.Uses[e])
	case *ast.StarExpr:
		return f.placeOf(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return f.placeOf(e.X)
		}
	case *ast.IndexExpr:
		p := f.placeOf(e.X)
		p.Provisional = p.Provisional || isIndirect(f.info.TypeOf(e))
		return p
	case *ast.SelectorExpr:
		selection := f.info.Selections[e]
		if selection == nil {
			return f.variable(f.info.Uses[e.Sel]) // of another package
		}
		if selection.Kind() == types.FieldVal {
			p, _ := f.follow(f.placeOf(e.X), selection.Recv(), selection.Index())
			return p
		}
	case *ast.CallExpr:
		if method, ok := e.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "RLocker" {
			p, _ := f.receiverOf(method)
			return p
		}
	}
	return place{}
}

func (f *finder) variable(object types.Object) place {
	v, ok := object.(*types.Var)
	if !ok {
		return place{}
	}
	p := place{Name: Name{Package: v.Pkg(), Path: v.Name(), Provisional: isIndirect(v.Type())}}
	if v.Kind() == types.PackageVar || f.function == nil {
		return p
	}
	if value := f.values[v]; value != nil && p.Provisional {
		if alias := f.placeOf(value); alias.Package != nil {
			alias.Provisional = true // the variable may be set again
			return alias
		}
	}
	p.Path = f.function.Name.Name + "." + p.Path
	if fn, ok := f.info.Defs[f.function.Name].(*types.Func); ok && fn.Signature().Recv() != nil {
		if t := named(fn.Signature().Recv().Type()); t != nil {
			p.Path = t.Name() + "." + p.Path
			p.receiver = v.Kind() == types.RecvVar && isMutex(v.Type())
		}
	}
	return p
}

// follow goes from p, of type t, through the fields with the given indexes.
func (f *finder) follow(p place, t types.Type, indexes []int) (place, types.Type) {
	for _, i := range indexes {
		fields, ok := pointee(t).Underlying().(*types.Struct)
		if !ok {
			return place{}, t
		}
		field, owner := fields.Field(i), named(t)
		switch {
		case isMutex(t):
			// Every user of a wrapper would otherwise share one class.
		case owner == nil || isSync(t, "Cond"):
			p.Path += "." + field.Name()
			p.Provisional = p.Provisional || isIndirect(field.Type())
		default:
			p = place{Name: Name{owner.Pkg(), owner.Name() + "." + field.Name(), true, isIndirect(field.Type())}}
		}
		t = field.Type()
	}
	return p, t
}

func pointee(t types.Type) types.Type {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// named returns the defined type that t is or points to, or nil.
func named(t types.Type) *types.TypeName {
	if n, ok := types.Unalias(pointee(t)).(*types.Named); ok && n.Obj().Pkg() != nil {
		return n.Obj()
	}
	return nil
}

func isIndirect(t types.Type) bool { return t != nil && (pointee(t) != t || types.IsInterface(t)) }

func isSync(t types.Type, name string) bool {
	n := named(t)
	return n != nil && n.Pkg().Path() == "sync" && n.Name() == name
}

// isMutex reports whether t is one of sync's mutexes or a wrapper of one. Only
// its name tells a wrapper from a type that embeds the mutex that guards it.
func isMutex(t types.Type) bool {
	n := named(t)
	if n == nil {
		return false
	}
	name := strings.ToUpper(n.Name()[:1]) + n.Name()[1:]
	if !strings.Contains(name, "Mutex") && !strings.HasSuffix(name, "Lock") && !strings.HasSuffix(name, "Locker") {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(t, true, n.Pkg(), "Lock")
	_, ok := method.(*types.Func)
	return ok
}
