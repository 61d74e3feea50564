package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// This file tells a constructor from a getter when the call is of an interface
// method or a function value, which has no body of its own.

// dynamicKind goes by the callee's name, then by its implementations, and then by
// its signature.
func (c *checker) dynamicKind(call *ast.CallExpr, i int) kind {
	if c.givenOwner(call) {
		return borrowed
	}
	named, ok := types.Unalias(c.info.TypeOf(call.Fun)).(*types.Named)
	if constructorName(calleeName(call)) || ok && constructorName(named.Obj().Name()) {
		return running
	}
	// An implementation that starts nothing is likely a stub, and proves nothing.
	if s, ok := c.implementationsOf(call); ok && at(s.Results, i) <= running {
		return at(s.Results, i)
	}
	if c.opensWatcher(call) {
		return running
	}
	return borrowed
}

// givenOwner reports whether a call is given a catacomb or a test, either of
// which it may make the owner of a worker.
func (c *checker) givenOwner(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		t := c.info.TypeOf(arg)
		return t != nil && (isCatacombOrTomb(t) || method(t, "Cleanup") != nil)
	})
}

// opensWatcher reports whether a call returns a watcher and an error, and is not a
// lookup. A getter has no reason to fail, and a watcher's events go to one reader.
func (c *checker) opensWatcher(call *ast.CallExpr) bool {
	sig, ok := c.info.TypeOf(call.Fun).Underlying().(*types.Signature)
	results, name := resultTypes(c.info.TypeOf(call)), calleeName(call)
	if !ok || len(results) != 2 || !c.isWatcher(results[0]) || !isError(results[1]) || lookupName(name) {
		return false
	}
	if c.receiverOf(call) == nil && sig.Params().Len() == 0 {
		return false // it may be the result of sync.OnceValues
	}
	for param := range sig.Params().Variables() {
		if param.Name() == "id" || param.Name() == "key" {
			return false
		}
	}
	return takesOnlyContext(sig) || subjectWatcherName(name)
}

// A methodGroup is the concrete methods that have one name and signature.
type methodGroup struct {
	methods []*types.Func
	merged  lazy[summary]
}

// implementationsOf returns what holds for the results of all the known
// implementations of a called interface method. It returns false if none is known.
func (c *checker) implementationsOf(call *ast.CallExpr) (summary, bool) {
	fn, ok := typeutil.Callee(c.info, call).(*types.Func)
	if !ok || fn.Signature().Recv() == nil {
		return summary{}, false
	}
	s := c.implementationsInView(fn)
	if declared := c.imported(fn); declared.Results != nil {
		s = merge(s, declared)
	}
	return s, s.Results != nil
}

// implementationsInView merges the summaries of an interface method's implementations
// in this package, and among the exported types of its imports.
func (c *checker) implementationsInView(fn *types.Func) summary {
	group, ok := c.methods.get(nil, c.groupMethods)[fn.Id()].At(fn.Signature()).(*methodGroup)
	if !ok {
		return summary{}
	}
	getter := summary{Results: make([]kind, fn.Signature().Results().Len())}
	s := group.merged.get(getter, func() (s summary) {
		for _, m := range group.methods {
			results := c.resultsOf(m)
			if results.Results == nil {
				return getter
			}
			s = merge(s, results)
		}
		return s
	})
	// Any getter of that name is reason for doubt, but only an implementation is proof.
	iface, _ := fn.Signature().Recv().Type().Underlying().(*types.Interface)
	if slices.Equal(s.Results, getter.Results) || iface != nil && slices.ContainsFunc(group.methods, func(m *types.Func) bool {
		return types.Implements(types.NewPointer(deref(m.Signature().Recv().Type())), iface)
	}) {
		return s
	}
	return summary{}
}

// merge returns what holds for the results of both a and b. The first may be empty.
func merge(a, b summary) summary {
	if a.Results == nil {
		return b
	}
	s := summary{Detached: a.Detached && b.Detached}
	for i, k := range a.Results {
		s.Results = append(s.Results, min(k, at(b.Results, i)))
	}
	return s
}

// groupMethods indexes the concrete methods in view that return a worker. It leaves
// out those in test files, since a mock need not keep its interface's contract.
func (c *checker) groupMethods() map[string]*typeutil.Map {
	groups := make(map[string]*typeutil.Map)
	for _, pkg := range append([]*types.Package{c.pass.Pkg}, c.pass.Pkg.Imports()...) {
		for _, name := range pkg.Scope().Names() {
			obj := pkg.Scope().Lookup(name)
			named, ok := obj.Type().(*types.Named)
			if !ok || named.Obj() != obj || pkg != c.pass.Pkg && !obj.Exported() {
				continue
			}
			for m := range named.Methods() {
				if !c.returnsWorker(m) || c.inTestFile(m.Pos()) {
					continue
				}
				if groups[m.Id()] == nil {
					groups[m.Id()] = new(typeutil.Map)
				}
				group, ok := groups[m.Id()].At(m.Signature()).(*methodGroup)
				if !ok {
					group = new(methodGroup)
					groups[m.Id()].Set(m.Signature(), group)
				}
				group.methods = append(group.methods, m)
			}
		}
	}
	return groups
}

func (c *checker) returnsWorker(fn *types.Func) bool {
	return slices.ContainsFunc(resultTypes(fn.Signature().Results()), c.isWorker)
}

// exportInterfaceSummaries tells other packages about this one's implementations of
// its own interfaces, which are often of unexported types.
func (c *checker) exportInterfaceSummaries() {
	for cur := range c.root.Preorder((*ast.InterfaceType)(nil)) {
		for _, field := range cur.Node().(*ast.InterfaceType).Methods.List {
			fn, ok := c.info.Defs[at(field.Names, 0)].(*types.Func)
			if !ok || !fn.Exported() || !c.returnsWorker(fn) {
				continue
			}
			if s := c.implementationsInView(fn); s.Results != nil {
				c.pass.ExportObjectFact(fn, &summary{Results: s.Results, Detached: s.Detached})
			}
		}
	}
}
