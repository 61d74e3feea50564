package lostworker

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// A fixer suggests the one insertion that mends a loss, where there is one.
type fixer struct {
	*function
	*trace
	site   *creationSite
	loss   loss
	worker ast.Expr         // the variable or field that refers to it, or nil
	ready  inspector.Cursor // the statement after which it is known to exist, if any
}

func (f *function) fixes(site *creationSite, t *trace, l loss) []analysis.SuggestedFix {
	x := fixer{function: f, trace: t, site: site, loss: l}
	start := f.cursorOf(l.start)
	if inLoop(start, f) || l.omittedBy != nil || t.read != nil && t.read.omittedBy != nil {
		return nil
	}
	x.ready = f.afterErrorCheck(start)
	if u := f.useOf(site.cur, site.resultIndex); u.to != nil && u.effect != ignores && f.isWorker(f.info.TypeOf(u.to)) {
		x.worker = u.to
	}
	plans := f.plansBesides(l.start)
	switch {
	case t.everHandedOn || l.reason == overwritten:
		return x.killFirst()
	case len(plans) == 1:
		return x.listInInit(plans[0])
	case len(plans) > 1 || x.worker == nil || !x.ready.Valid() || !x.isInScope(f.rootOf(x.worker), x.ready.Node().End()):
		return nil
	}
	if fix := x.addToCatacomb(); fix != nil {
		return fix
	}
	return x.deferKill()
}

// listInInit adds the worker to the plan that its function goes on to invoke.
func (x fixer) listInInit(s start) []analysis.SuggestedFix {
	if s.plan.Pos() < x.loss.start.End() || !x.alwaysRunsBefore(x.cursorOf(x.loss.start), s.plan) {
		return nil
	}
	var name string
	switch {
	case x.worker != nil && x.isInScope(x.rootOf(x.worker), s.plan.Pos()):
		name = types.ExprString(x.worker)
	case x.read != nil && x.read.field != nil && slices.Contains(fieldsOf(s.root.Type()), x.read.field):
		name = s.root.Name() + "." + x.read.field.Name()
	default:
		return nil
	}
	message := fmt.Sprintf("List %s in Init", name)
	switch list := fieldValue(s.plan, "Init").(type) {
	case *ast.CompositeLit:
		if len(list.Elts) == 0 {
			return insert(message, list.Rbrace, name)
		}
		return x.appendElement(message, list, name)
	case nil:
		if typ := x.initType(s.plan); typ != "" {
			return x.appendElement(message, s.plan, fmt.Sprintf("Init: %s{%s}", typ, name))
		}
	}
	return nil
}

// addToCatacomb adds the worker to a catacomb that its function was given.
func (x fixer) addToCatacomb() []analysis.SuggestedFix {
	end := x.ready.Node().End()
	owner, results := x.catacombAt(end), x.errorResults()
	if owner == "" || results == "" {
		return nil
	}
	name := types.ExprString(x.worker)
	return x.insertAfter(fmt.Sprintf("Add %s to %s", name, owner), x.ready,
		fmt.Sprintf("if err := %s.Add(%s); err != nil {", owner, name), "\treturn "+results, "}")
}

// deferKill stops a worker at its function's end, if nothing of it can be in use by then.
func (x fixer) deferKill() []analysis.SuggestedFix {
	v := x.variable(x.worker)
	if !x.canKill(v) || x.loss.reason == neverReturns {
		return nil
	}
	for _, cur := range x.identsOf(v) {
		if cur.Node() == x.worker {
			continue
		}
		call := cur.Parent().Parent() // in w.Changes()
		if x.enclosing(cur) != x.function || cur.Parent().ParentEdgeKind() != edge.CallExpr_Fun ||
			!slices.Contains([]edge.Kind{edge.UnaryExpr_X, edge.RangeStmt_X, edge.ExprStmt_X}, call.ParentEdgeKind()) {
			return nil
		}
	}
	return x.insertAfter(fmt.Sprintf("Kill %s when the function returns", v.Name()), x.ready, "defer "+v.Name()+".Kill()")
}

// killFirst stops a worker before the only statement that loses it, if no path to
// that statement has handed it on.
func (x fixer) killFirst() []analysis.SuggestedFix {
	v, pos := x.variable(x.worker), x.loss.pos
	if !x.canKill(v) || !x.ready.Valid() || pos < x.ready.Node().End() || !x.isInScope(v, pos) ||
		slices.ContainsFunc(x.losses, func(l loss) bool { return l.pos != pos && l.kind != unstarted }) {
		return nil
	}
	for stmt := range x.ownNodes((*ast.ReturnStmt)(nil), (*ast.AssignStmt)(nil)) {
		n := stmt.Node()
		if n.Pos() != pos || !isInList(stmt) || inLoop(stmt, x.function) || !x.alwaysRunsBefore(x.ready, n) {
			continue
		}
		for _, m := range x.mentionsOf(v) {
			earlier := m.pos > x.loss.start.End() && m.pos < pos && m.effect > reads && !m.lent
			if earlier || within(n, m.pos) && m.effect != assigns {
				return nil
			}
		}
		return insert(fmt.Sprintf("Kill %s first", v.Name()), pos, v.Name()+".Kill()\n"+x.indentOf(n))
	}
	return nil
}

func (x fixer) canKill(v *types.Var) bool {
	return v != nil && x.loss.kind != inert
}

// afterErrorCheck returns the statement after which a call is known to have succeeded:
// its own, or the "if err != nil" that returns if it has not.
func (f *function) afterErrorCheck(call inspector.Cursor) (none inspector.Cursor) {
	stmt := call.Parent()
	lhs, _ := sides(stmt.Node())
	var err *types.Var
	if len(lhs) > 0 && isError(f.info.TypeOf(lhs[len(lhs)-1])) {
		err = f.variable(lhs[len(lhs)-1])
	}
	switch {
	case !isInList(stmt) && stmt.ParentEdgeKind() != edge.IfStmt_Init,
		slices.ContainsFunc(lhs, func(e ast.Expr) bool { return isBool(f.info.TypeOf(e)) }):
		return none
	case err == nil && isInList(stmt):
		return stmt
	}
	check, ok := stmt.Parent(), true
	if isInList(stmt) {
		check, ok = stmt.NextSibling()
	}
	if !ok || err == nil || !isInList(check) || !f.returnsOnError(check.Node(), err) {
		return none
	}
	return check
}

// returnsOnError reports whether n is "if err != nil { ...; return }".
func (c *checker) returnsOnError(n ast.Node, err *types.Var) bool {
	stmt, ok := n.(*ast.IfStmt)
	if !ok || stmt.Else != nil || len(stmt.Body.List) == 0 {
		return false
	}
	cond, ok := stmt.Cond.(*ast.BinaryExpr)
	_, returns := stmt.Body.List[len(stmt.Body.List)-1].(*ast.ReturnStmt)
	return ok && returns && cond.Op == token.NEQ && c.variable(cond.X) == err && c.isNil(cond.Y)
}

// alwaysRunsBefore reports whether a later node is in the block that has cur.
func (f *function) alwaysRunsBefore(cur inspector.Cursor, later ast.Node) bool {
	for !isInList(cur) {
		cur = cur.Parent()
	}
	return within(cur.Parent().Node(), later.Pos())
}

// isInList reports whether cur is a statement that another can be put beside.
func isInList(cur inspector.Cursor) bool {
	kind := cur.ParentEdgeKind()
	return kind == edge.BlockStmt_List || kind == edge.CaseClause_Body || kind == edge.CommClause_Body
}

func inLoop(cur inspector.Cursor, f *function) bool {
	for loop := range cur.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		return f.cur.Contains(loop)
	}
	return false
}
