package lostworker

import (
	"go/ast"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// Tests call constructors in order to see them fail, and then there is no worker
// to lose. This file tells those calls from the rest.

func (f *function) inTestFile() bool {
	return strings.HasSuffix(f.pass.Fset.Position(f.cur.Node().Pos()).Filename, "_test.go")
}

// failsTest reports whether n fails a test, as far as we can tell, on a path
// where the worker was made: it is t.Errorf, or asserts something other than
// success about the constructor's error.
func (w *walker) failsTest(s *state, n ast.Node) bool {
	if _, ret := n.(*ast.ReturnStmt); ret && s.dropped {
		return w.dependsOnOutcome(s, n) // for its caller to assert on
	}
	stmt, ok := n.(*ast.ExprStmt)
	if !ok || !s.born || !w.inTestFile() {
		return false
	}
	call, ok := stmt.X.(*ast.CallExpr)
	if !ok || s.start == ast.Node(call) {
		return false
	}
	if name := calleeName(call); w.receiverOf(call) != nil && (name == "Error" || name == "Errorf" || name == "Fail") {
		return true
	}
	return w.dependsOnOutcome(s, call) && !anyExpr(call, func(e ast.Expr) bool {
		id, ok := e.(*ast.Ident)
		return ok && successName(id.Name)
	})
}

// expectsPanic reports whether f is a literal given to an assertion that it panics.
func (f *function) expectsPanic() bool {
	return f.cur.ParentEdgeKind() == edge.CallExpr_Args &&
		strings.HasPrefix(calleeName(f.cur.Parent().Node().(*ast.CallExpr)), "Panics")
}

// awaitAssertion puts off judging "_, err := New()" in a test, by keeping the
// worker in a variable that nothing mentions. It reports whether it did.
func (w *walker) awaitAssertion(s *state) bool {
	if s.handed || len(s.outcome) == 0 || !w.inTestFile() {
		return false
	}
	s.holders, s.dropped = []holder{{v: blank}}, true
	return true
}

var blank = types.NewVar(0, nil, "_", nil)
