package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// A test may call a constructor that it expects to fail, which leaves no worker to
// lose. This file recognises such calls.

func (c *checker) inTestFile(pos token.Pos) bool {
	return strings.HasSuffix(c.pass.Fset.Position(pos).Filename, "_test.go")
}

// failsTest reports whether n fails a test, as far as we can tell, on a path
// where the worker was made: it is t.Errorf, or asserts something other than
// success about the constructor's error.
func (w *walker) failsTest(s *state, n ast.Node) bool {
	if _, ret := n.(*ast.ReturnStmt); ret && s.dropped {
		return w.dependsOnSuccess(s, n) // the caller may assert on the error
	}
	stmt, ok := n.(*ast.ExprStmt)
	if !ok || !s.created || !w.inTestFile(n.Pos()) {
		return false
	}
	call, ok := stmt.X.(*ast.CallExpr)
	if !ok || s.start == ast.Node(call) {
		return false
	}
	if name := calleeName(call); w.receiverOf(call) != nil && (name == "Error" || name == "Errorf" || name == "Fail") {
		return true
	}
	return w.dependsOnSuccess(s, call) && !anyExpr(call, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return ok && successName(id.Name)
	})
}

// expectsPanic reports whether f is a literal given to an assertion that it panics.
func (f *function) expectsPanic() bool {
	return f.cur.ParentEdgeKind() == edge.CallExpr_Args &&
		strings.HasPrefix(calleeName(f.cur.Parent().Node().(*ast.CallExpr)), "Panics")
}

// awaitAssertion postpones the report of "_, err := New()" in a test until err is
// checked, by giving the worker a dummy alias. It reports whether it did.
func (w *walker) awaitAssertion(s *state) bool {
	if s.handedOn || len(s.succeeded) == 0 || !w.inTestFile(w.site.expr().Pos()) {
		return false
	}
	s.aliases, s.dropped = []alias{{v: blank}}, true
	return true
}

var blank = types.NewVar(0, nil, "_", nil)
