package lostworker

import (
	"go/types"
	"slices"
	"strings"
)

var errorType = types.Universe.Lookup("error").Type()

// A shape caches what takes a search of a type's methods or fields to find out.
type shape struct {
	worker, hasCatacombOrTomb lazy[bool]
	workerFields              [maxFieldDepth + 1]lazy[[]fieldPath] // by depth
}

func (c *checker) shapeOf(t types.Type) *shape {
	s, ok := c.shapes.At(t).(*shape)
	if !ok {
		s = new(shape)
		c.shapes.Set(t, s)
	}
	return s
}

// isWorker reports whether t has the methods Kill() and Wait() error.
func (c *checker) isWorker(t types.Type) bool {
	return mayHaveMethods(t) && c.shapeOf(t).worker.get(false, func() bool {
		kill, wait := nullaryMethod(t, "Kill"), nullaryMethod(t, "Wait")
		return kill != nil && kill.Results().Len() == 0 &&
			wait != nil && wait.Results().Len() == 1 && types.Identical(wait.Results().At(0).Type(), errorType)
	})
}

func mayHaveMethods(t types.Type) bool {
	switch types.Unalias(deref(t)).(type) {
	case *types.Named, *types.Interface, *types.Struct, *types.TypeParam:
		return true
	}
	return false
}

// isWatcher reports whether t is a worker with a Changes method.
func (c *checker) isWatcher(t types.Type) bool {
	return c.isWorker(t) && nullaryMethod(t, "Changes") != nil
}

// isStoppable reports whether a worker can be stopped through a value of type t
// or through its address.
func (c *checker) isStoppable(t types.Type) bool {
	return isCatacombOrTomb(t) || c.isWorker(t) || isStruct(t) && c.isWorker(types.NewPointer(t))
}

// hasCatacombOrTomb reports whether t is a catacomb or a tomb, or contains one.
func (c *checker) hasCatacombOrTomb(t types.Type) bool {
	return isCatacombOrTomb(t) || isStruct(deref(t)) && c.shapeOf(t).hasCatacombOrTomb.get(false, func() bool {
		return slices.ContainsFunc(fieldsOf(t), func(field *types.Var) bool {
			return isStruct(field.Type()) && c.hasCatacombOrTomb(field.Type())
		})
	})
}

// fieldsOf returns the fields of a struct, or of the struct that t points to.
func fieldsOf(t types.Type) []*types.Var {
	if !isStruct(deref(t)) {
		return nil
	}
	return slices.Collect(deref(t).Underlying().(*types.Struct).Fields())
}

func isContext(t types.Type) bool {
	return t != nil && nullaryMethod(t, "Deadline") != nil
}

func takesOnlyContext(sig *types.Signature) bool {
	return sig.Params().Len() == 0 || sig.Params().Len() == 1 && isContext(sig.Params().At(0).Type())
}

func method(t types.Type, name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
	fn, _ := obj.(*types.Func)
	return fn
}

// nullaryMethod returns the signature of t's named method if it has no parameters.
func nullaryMethod(t types.Type, name string) *types.Signature {
	if fn := method(t, name); fn != nil && fn.Signature().Params().Len() == 0 {
		return fn.Signature()
	}
	return nil
}

func deref(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

func underlyingIs[T types.Type](t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(T)
	return ok
}

func isStruct(t types.Type) bool { return underlyingIs[*types.Struct](t) }

func isError(t types.Type) bool {
	return t != nil && types.Implements(t, errorType.Underlying().(*types.Interface))
}

func isBool(t types.Type) bool {
	return t != nil && types.Identical(types.Default(t).Underlying(), types.Typ[types.Bool])
}

// qualifiedName returns "pkg.Type" for a named type or a pointer to one.
func qualifiedName(t types.Type) (string, *types.Package) {
	named, ok := types.Unalias(deref(t)).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return "", nil
	}
	return named.Obj().Pkg().Name() + "." + named.Obj().Name(), named.Obj().Pkg()
}

// isCatacombOrTomb matches packages by name, not by path, in order to cover
// Sexton's, Juju's and every version of each.
func isCatacombOrTomb(t types.Type) bool {
	name, _ := qualifiedName(t)
	return name == "catacomb.Catacomb" || name == "tomb.Tomb"
}

// inSexton reports whether pkg is one of those that declare Sexton's workers.
// Their contracts are known, so their bodies are not consulted.
func inSexton(pkg *types.Package) bool {
	if pkg == nil {
		return false
	}
	_, dir, _ := strings.Cut(pkg.Path(), "/sexton/")
	return dir == "catacomb" || dir == "watcher" || dir == "dependency" || dir == "retry" || dir == "retry/ledger"
}

// usesSexton reports whether the workers of pkg may be built on Sexton.
func usesSexton(pkg *types.Package) bool {
	return pkg != nil && (inSexton(pkg) || slices.ContainsFunc(pkg.Imports(), inSexton))
}

// isInert reports whether t is one of Sexton's inert workers, or gets its Kill
// method by embedding one.
func isInert(t types.Type) bool {
	_, path, _ := types.LookupFieldOrMethod(t, true, nil, "Kill")
	for i, index := range path {
		switch name, pkg := qualifiedName(t); name {
		case "watcher.Watcher", "dependency.Set", "retry.Queue", "ledger.Ledger":
			return inSexton(pkg)
		}
		s, ok := deref(t).Underlying().(*types.Struct)
		if !ok || i == len(path)-1 {
			break
		}
		t = s.Field(index).Type()
	}
	return false
}

// resultTypes returns the types of the values that make up t.
func resultTypes(t types.Type) []types.Type {
	tuple, ok := t.(*types.Tuple)
	if !ok {
		return []types.Type{t}
	}
	var all []types.Type
	for v := range tuple.Variables() {
		all = append(all, v.Type())
	}
	return all
}
