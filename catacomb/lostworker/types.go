package lostworker

import (
	"go/types"
	"strings"
)

var errorType = types.Universe.Lookup("error").Type()

// isWorker reports whether t has the methods Kill() and Wait() error.
func (c *checker) isWorker(t types.Type) bool {
	if t == nil {
		return false
	}
	is, ok := c.workers[t]
	if !ok {
		if kill := nullaryMethod(t, "Kill"); kill != nil && kill.Results().Len() == 0 {
			wait := nullaryMethod(t, "Wait")
			is = wait != nil && wait.Results().Len() == 1 && types.Identical(wait.Results().At(0).Type(), errorType)
		}
		c.workers[t] = is
	}
	return is
}

// isStoppable reports whether a worker can be stopped through a value of type t
// or through its address.
func (c *checker) isStoppable(t types.Type) bool {
	return isCatacombOrTomb(t) || c.isWorker(t) || isStruct(t) && c.isWorker(types.NewPointer(t))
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

// hasCatacombOrTomb reports whether t is a catacomb or a tomb, or contains one.
func hasCatacombOrTomb(t types.Type) bool {
	if isCatacombOrTomb(t) {
		return true
	}
	if s, ok := deref(t).Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if isStruct(field.Type()) && hasCatacombOrTomb(field.Type()) {
				return true
			}
		}
	}
	return false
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
