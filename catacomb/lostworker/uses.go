package lostworker

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// An effect is what the code around an expression does with the worker that the
// expression denotes. The values go from weakest to strongest.
type effect uint8

const (
	ignores effect = iota // compares it, discards it, or looks at a field
	reads                 // uses it in a way that needs it to be running
	stops                 // kills it or waits for it
	assigns               // gives its variable another value
	copies                // puts it in a local variable
	returns
	escapes // passes it to other code, which may own it
)

type use struct {
	effect        effect
	to            ast.Expr    // the variable or field that it is assigned to
	ok            ast.Expr    // the second variable of a type assertion
	index         int         // which result it is returned as
	readElsewhere bool        // it is read by other code, which may not run
	takesChannel  bool        // its Changes is called, but not received from on the spot
	internally    bool        // it is stopped through a field or an unexported method
	onlyStops     bool        // it is given to Kill, Wait or Stop, none of which registers it
	calls         bool        // one of its methods is called
	mayStop       bool        // that method may stop it, by its name or its signature
	lent          bool        // it escapes, but to code that only uses it
	stored        bool        // it is lent, and kept in a struct
	omittedBy     *types.Func // the function that is given it and leaves it out
	field         *types.Var  // the field that it is stored in
}

// useOf classifies the use of the worker at cur, which may be one result of a call.
// An unrecognised use counts as handing it on.
func (c *checker) useOf(cur inspector.Cursor, resultIndex int) use {
	parent := cur.Parent()
	switch kind, i := cur.ParentEdge(); kind {
	case edge.ParenExpr_X, edge.StarExpr_X:
		return c.useOf(parent, resultIndex)
	case edge.TypeAssertExpr_X:
		if parent.Node().(*ast.TypeAssertExpr).Type == nil {
			return c.useInTypeSwitch(parent)
		}
		return c.useOf(parent, 0)
	case edge.UnaryExpr_X:
		if isStruct(c.info.TypeOf(cur.Node().(ast.Expr))) {
			return c.useOf(parent, 0)
		}
	case edge.BinaryExpr_X, edge.BinaryExpr_Y, edge.SwitchStmt_Tag, edge.CaseClause_List,
		edge.ExprStmt_X, edge.GoStmt_Call, edge.DeferStmt_Call, edge.Field_Names:
		return use{}
	case edge.AssignStmt_Lhs, edge.ValueSpec_Names, edge.RangeStmt_Key, edge.RangeStmt_Value:
		return use{effect: assigns}
	case edge.AssignStmt_Rhs, edge.ValueSpec_Values:
		return c.useInAssignment(cur, i+resultIndex)
	case edge.ReturnStmt_Results:
		return use{effect: returns, index: i + resultIndex}
	case edge.SelectorExpr_X:
		return c.useOfSelector(parent)
	case edge.CallExpr_Args:
		return c.useAsArgument(parent, i)
	case edge.KeyValueExpr_Value, edge.CompositeLit_Elts:
		if field := c.fieldInLiteral(cur); field != nil && c.holdsWorker(field) {
			return storing(field, c.useInLiteral(cur, nil))
		}
	}
	return use{effect: escapes}
}

func (c *checker) useInAssignment(cur inspector.Cursor, i int) use {
	lhs, rhs := sides(cur.Parent().Node())
	u := use{effect: escapes, to: ast.Unparen(lhs[i])}
	if _, assertion := ast.Unparen(rhs[0]).(*ast.TypeAssertExpr); assertion && len(lhs) > len(rhs) {
		u.ok = lhs[1]
	}
	switch to := u.to.(type) {
	case *ast.Ident:
		if f := c.enclosing(cur); to.Name == "_" {
			u.effect = ignores
		} else if f != nil && f.declares(c.variable(to)) {
			u.effect = copies
		}
	case *ast.SelectorExpr:
		if field := c.variable(to.Sel); field != nil && c.holdsWorker(field) {
			u = storing(field, c.useWhenAssigned(to, nil))
			u.to = to
		}
	}
	return u
}

// useInTypeSwitch counts a use in any clause as a use in all of them.
func (c *checker) useInTypeSwitch(assertion inspector.Cursor) (strongest use) {
	stmt := assertion.Parent().Parent().Node().(*ast.TypeSwitchStmt)
	mayStop := false
	for _, clause := range stmt.Body.List {
		if v, ok := c.info.Implicits[clause].(*types.Var); ok {
			if u := c.strongestUse(v); u.effect > reads {
				return use{effect: escapes}
			} else if u.effect == reads {
				strongest = u
			}
			mayStop = mayStop || c.useOfHolder(v, nil).effect == escapes
		}
	}
	strongest.mayStop = mayStop
	return strongest
}

func (c *checker) useAsArgument(cur inspector.Cursor, i int) use {
	call := cur.Node().(*ast.CallExpr)
	if c.info.Types[call.Fun].IsType() {
		return c.useOf(cur, 0)
	}
	fn := typeutil.StaticCallee(c.info, call)
	if c.argument(call, i+1) == nil || len(resultTypes(c.info.TypeOf(call.Args[i]))) > 1 {
		return use{effect: escapes}
	}
	if fn == nil {
		return use{effect: escapes, lent: c.isWorker(c.info.TypeOf(call.Args[i])) && c.useByCallback(call.Fun, i).effect == reads}
	}
	if inSexton(fn.Pkg()) && fn.Name() == "Stop" {
		return use{effect: escapes, onlyStops: true}
	}
	switch at(c.rolesOf(fn), i+1) {
	case startsWorker:
		return use{}
	case omitsWorker:
		return use{effect: reads, readElsewhere: true, omittedBy: fn}
	case readsWorker:
		return use{effect: escapes, lent: true, omittedBy: fn}
	case storesWorker:
		return use{effect: escapes, lent: true, stored: true, omittedBy: fn}
	}
	return use{effect: escapes}
}

// useOfSelector classifies the selection of a worker's method or field.
func (c *checker) useOfSelector(cur inspector.Cursor) use {
	sel := cur.Node().(*ast.SelectorExpr)
	name := sel.Sel.Name
	fn, isMethod := c.info.Uses[sel.Sel].(*types.Func)
	outer := cur.ParentEdgeKind()
	switch {
	case outer == edge.AssignStmt_Lhs, c.abortsRequest(cur):
		return use{}
	case stopName(name) && (!isMethod || !stopsAnother(fn)):
		return use{effect: stops, internally: !isMethod || !fn.Exported(), onlyStops: name == "Kill" || name == "Wait"}
	case !isMethod:
		return c.useOfField(cur)
	case name == "Changes":
		taker := cur.Parent().ParentEdgeKind()
		return use{effect: reads, takesChannel: taker != edge.UnaryExpr_X && taker != edge.RangeStmt_X}
	case name == "Next":
		return use{effect: reads}
	case inSexton(fn.Pkg()):
		if name == "Report" || name == "Status" {
			return use{}
		}
		return use{effect: reads}
	case at(c.rolesOf(fn), 0) == keepsWorker:
		return use{effect: stops, internally: !fn.Exported()}
	}
	if call, ok := cur.Parent().Node().(*ast.CallExpr); ok && outer == edge.CallExpr_Fun && types.IsInterface(c.info.TypeOf(sel.X)) {
		// It may register itself, or return itself as w.WithLogger(l) would.
		if c.givenOwner(call) || !constructorName(name) && slices.ContainsFunc(resultTypes(c.info.TypeOf(call)), c.isWorker) {
			return use{effect: escapes}
		}
	}
	mayStop := isLikeClose(fn.Signature())
	if mayStop && types.IsInterface(fn.Signature().Recv().Type()) && cur.Parent().ParentEdgeKind() == edge.DeferStmt_Call {
		return use{effect: stops}
	}
	return use{calls: true, mayStop: mayStop || releaseName(name)}
}

// stopsAnother reports whether a method is like a runner's StopWorker(name).
func stopsAnother(fn *types.Func) bool {
	return strings.HasSuffix(fn.Name(), "Worker") && !takesOnlyContext(fn.Signature())
}

// isLikeClose reports whether a method is told nothing, and tells nothing but an error.
func isLikeClose(sig *types.Signature) bool {
	results := sig.Results()
	return takesOnlyContext(sig) && (results.Len() == 0 || results.Len() == 1 && isError(results.At(0).Type()))
}

// abortsRequest reports whether cur is the Dying of a method's receiver in a select
// that is not in a loop, or its Dead in one that also sends. Such a method sends the
// worker a request and gives up if it has stopped, which is not waiting for it.
func (c *checker) abortsRequest(cur inspector.Cursor) bool {
	sel := cur.Node().(*ast.SelectorExpr)
	if v := c.rootOf(sel); v == nil || v.Kind() != types.RecvVar {
		return false
	}
	// A method with no argument may be asking the worker to stop.
	if sel.Sel.Name != "Dying" && (sel.Sel.Name != "Dead" || takesOnlyContext(c.enclosing(cur).sig)) {
		return false
	}
	aborts := false
	for outer := range cur.Enclosing((*ast.SelectStmt)(nil), (*ast.ForStmt)(nil)) {
		stmt, ok := outer.Node().(*ast.SelectStmt)
		if !ok {
			return false
		}
		aborts = aborts || sel.Sel.Name == "Dying" || slices.ContainsFunc(stmt.Body.List, func(clause ast.Stmt) bool {
			_, sends := clause.(*ast.CommClause).Comm.(*ast.SendStmt)
			return sends
		})
	}
	return aborts
}

func (c *checker) useOfField(cur inspector.Cursor) use {
	t := c.info.TypeOf(cur.Node().(ast.Expr))
	u := c.useOf(cur, 0)
	switch {
	case u.effect == stops:
		return use{effect: stops, internally: true}
	case u.effect > stops && (c.isStoppable(t) || isStruct(t) && c.hasCatacombOrTomb(t)):
		return use{effect: escapes}
	case cur.ParentEdgeKind() == edge.CallExpr_Args && c.isBuiltin(cur.Parent().Node().(*ast.CallExpr), "close"):
		return use{effect: stops, internally: true}
	}
	return use{}
}
