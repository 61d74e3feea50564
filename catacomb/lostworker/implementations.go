package lostworker

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// This file finds what an interface method returns from the concrete methods in view.

// maxCandidates bounds how many methods of one name are tried against an interface,
// so that many interfaces and many types do not multiply.
const maxCandidates = 32

// A methodGroup is the concrete methods that have one name and signature.
type methodGroup struct {
	methods []*types.Func
	merged  lazy[summary]
}

// A methodIndex is the concrete methods that have one name.
type methodIndex struct {
	bySignature typeutil.Map // of *methodGroup
	generic     methodGroup  // those of generic types, which may fit any signature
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
	named := c.methods.get(nil, c.groupMethods)[fn.Id()]
	if named == nil {
		return summary{}
	}
	getter := summary{Results: make([]kind, fn.Signature().Results().Len())}
	if generic := c.merged(&named.generic, getter); generic.Results != nil && slices.Max(generic.Results) == borrowed {
		return getter
	}
	group, ok := named.bySignature.At(fn.Signature()).(*methodGroup)
	if !ok {
		return summary{}
	}
	s := c.merged(group, getter)
	iface, _ := fn.Signature().Recv().Type().Underlying().(*types.Interface)
	switch {
	case iface != nil && slices.ContainsFunc(group.methods[:min(len(group.methods), maxCandidates)], func(m *types.Func) bool {
		return types.Implements(types.NewPointer(deref(m.Signature().Recv().Type())), iface)
	}):
		return s
	case slices.Equal(s.Results, getter.Results):
		return getter // any getter of that name is reason for doubt, but only an implementation is proof
	}
	return summary{}
}

// merged returns what holds for all of a group's methods, or getter if nothing does.
func (c *checker) merged(group *methodGroup, getter summary) summary {
	return group.merged.get(getter, func() (s summary) {
		for _, m := range group.methods {
			results := c.resultsOf(m)
			if results.Results == nil {
				return getter
			}
			s = merge(s, results)
		}
		return s
	})
}

// merge returns what holds for the results of both a and b. The first may be empty.
func merge(a, b summary) summary {
	if a.Results == nil {
		return b
	}
	s := summary{Detached: a.Detached && b.Detached, Signalled: a.Signalled || b.Signalled, Shared: a.Shared && b.Shared}
	for i, k := range a.Results {
		s.Results = append(s.Results, min(k, at(b.Results, i)))
	}
	return s
}

// groupMethods indexes the concrete methods in view that return a worker. It leaves
// out those in test files, since a mock need not keep its interface's contract.
func (c *checker) groupMethods() map[string]*methodIndex {
	groups := make(map[string]*methodIndex)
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
					groups[m.Id()] = new(methodIndex)
				}
				groups[m.Id()].add(m)
			}
		}
	}
	return groups
}

func (x *methodIndex) add(m *types.Func) {
	if m.Signature().RecvTypeParams().Len() > 0 {
		x.generic.methods = append(x.generic.methods, m)
		return
	}
	group, ok := x.bySignature.At(m.Signature()).(*methodGroup)
	if !ok {
		group = new(methodGroup)
		x.bySignature.Set(m.Signature(), group)
	}
	group.methods = append(group.methods, m)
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
				c.pass.ExportObjectFact(fn, &summary{Results: s.Results, Detached: s.Detached, Signalled: s.Signalled, Shared: s.Shared})
			}
		}
	}
}
