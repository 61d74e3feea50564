package lostworker

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file tells a constructor from a getter when the call is of an interface
// method or a function value, which has no body of its own.

// dynamicKind goes by the callee's name, unless its implementations contradict that,
// then by its implementations, and then by its signature.
func (c *checker) dynamicKind(call *ast.CallExpr, i int) kind {
	s, implemented := c.implementationsOf(call)
	if c.givenOwner(call) || s.Shared {
		return borrowed
	}
	named, ok := types.Unalias(c.info.TypeOf(call.Fun)).(*types.Named)
	if constructorName(calleeName(call)) || ok && constructorName(named.Obj().Name()) {
		return running
	}
	if slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return isStopSignal(c.info.TypeOf(arg)) }) {
		return borrowed // whoever sends the signal owns it
	}
	// An implementation that starts nothing is likely a stub, and proves nothing.
	if implemented && at(s.Results, i) <= running {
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
	// A context makes it a request. Without one, Rows() and Watcher() read as getters.
	return subjectWatcherName(name) || sig.Params().Len() == 1 && takesOnlyContext(sig)
}
