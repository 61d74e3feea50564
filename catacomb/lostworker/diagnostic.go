package lostworker

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
)

// lossToReport picks the loss to report for a trace, if any. A harmful loss is
// always reported; a merely suspicious one only if no path hands the worker on.
func lossToReport(t *trace, inMain bool) (loss, bool) {
	if t.incomplete {
		return loss{}, false
	}
	losses := slices.SortedStableFunc(slices.Values(t.losses), func(a, b loss) int { return cmp.Compare(a.pos, b.pos) })
	if t.endless != nil && !t.everHandedOn {
		losses = append(losses, *t.endless)
	}
	for _, l := range losses {
		var harmful, suspicious bool
		switch l.kind {
		case inert:
			harmful, suspicious = l.read, t.read != nil || !t.stopped && (l.reason == discarded || l.reason == overwritten)
		case unstarted:
			// Dropping it leaks nothing.
		default:
			// The end of main is the end of the process.
			harmful, suspicious = !inMain || l.reason != leftAtReturn, true
		}
		if harmful || suspicious && !t.everHandedOn {
			return l, true
		}
	}
	return loss{}, false
}

func (f *function) diagnose(site *creationSite, t *trace) (analysis.Diagnostic, bool) {
	l, ok := lossToReport(t, f.isMain())
	if !ok || f.expectsPanic() || l.kind == inert && t.read == nil && f.onErrorPath(site) {
		return analysis.Diagnostic{}, false
	}
	return analysis.Diagnostic{Pos: l.start.Pos(), End: l.start.End(), Message: f.message(site, t, l), SuggestedFixes: f.fixes(site, t, l)}, true
}

// onErrorPath reports whether site is in a block that ends by returning an error.
func (f *function) onErrorPath(site *creationSite) bool {
	for block := range site.cur.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
		last, _ := block.LastChild()
		ret, ok := last.Node().(*ast.ReturnStmt)
		return ok && block.Parent() != f.cur && len(ret.Results) > 0 && isError(f.info.TypeOf(ret.Results[len(ret.Results)-1]))
	}
	return false
}

// message says which worker is lost, how, and what to do about it.
func (f *function) message(site *creationSite, t *trace, l loss) string {
	const register = "pass it to Plan.Init or Catacomb.Add"
	who, line := f.describe(site, l), f.pass.Fset.Position(l.pos).Line
	if t.read != nil && !t.everHandedOn {
		l.omittedBy = t.read.omittedBy
	}
	inField := t.read != nil && !t.everHandedOn && t.read.field != nil
	switch read := t.read; {
	case inField && l.omittedBy != nil:
		return fmt.Sprintf("%s is passed in field %s to %s, which never registers or stops it: %s", who, read.field.Name(), f.nameOf(l.omittedBy), register)
	case l.omittedBy != nil:
		return fmt.Sprintf("%s is passed to %s, which never registers or stops it: %s", who, f.nameOf(l.omittedBy), register)
	case inField && len(f.plansBesides(l.start)) == 0:
		return fmt.Sprintf("%s is kept in field %s, and nothing registers or stops it: %s", who, read.field.Name(), register)
	case inField:
		return fmt.Sprintf("%s is read through field %s but left out of the plan: %s", who, read.field.Name(), register)
	case read != nil && l.kind == inert && t.everHandedOn:
		return fmt.Sprintf("%s is read on a path that never registers it: %s first", who, register)
	case read != nil && l.kind == inert:
		return fmt.Sprintf("%s is read but never registered: %s", who, register)
	case l.kind == inert && l.reason == discarded:
		return fmt.Sprintf("%s is discarded and will never run: %s", who, register)
	case l.kind == inert:
		return fmt.Sprintf("%s is overwritten at line %d and will never run: %s", who, line, register)
	case l.reason == discarded:
		return fmt.Sprintf("%s is discarded, so nobody can stop it: %s, or keep it and stop it", who, register)
	case l.reason == overwritten:
		return fmt.Sprintf("%s is overwritten at line %d while it still runs: stop it or hand it on first", who, line)
	case !t.everHandedOn:
		return fmt.Sprintf("%s is never stopped or handed on: %s, return it or stop it", who, register)
	case l.reason == redeclared:
		return fmt.Sprintf("%s is still running when the loop goes on to its next turn: stop it or hand it on first", who)
	}
	if f.cur.Node().End()-1 == l.pos {
		return fmt.Sprintf("%s is still running when the function ends at line %d: stop it or hand it on along every path", who, line)
	}
	return fmt.Sprintf("%s is still running at the return on line %d: stop it there, or hand it on before", who, line)
}

func (f *function) describe(site *creationSite, l loss) string {
	who := "worker"
	if l.name != "" {
		who += " " + l.name
	}
	call, ok := l.start.(*ast.CallExpr)
	if !ok {
		return who
	}
	callee := types.ExprString(call.Fun)
	if _, lit := ast.Unparen(call.Fun).(*ast.FuncLit); lit {
		callee = "a function literal"
	}
	if call == site.expr() {
		return who + " from " + callee
	}
	return who + " started by " + callee
}

func (c *checker) nameOf(fn *types.Func) string {
	if fn.Pkg() == c.pass.Pkg || fn.Signature().Recv() != nil {
		return fn.Name()
	}
	return fn.Pkg().Name() + "." + fn.Name()
}
