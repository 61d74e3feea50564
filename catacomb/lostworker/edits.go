package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/inspector"
)

// This file writes the text of suggested fixes. A function that returns Go source
// returns "" if there is none that would compile.

func insert(message string, pos token.Pos, text string) []analysis.SuggestedFix {
	return []analysis.SuggestedFix{{Message: message, TextEdits: []analysis.TextEdit{{Pos: pos, End: pos, NewText: []byte(text)}}}}
}

// insertAfter puts lines after a statement, and after any comment on its last line.
func (c *checker) insertAfter(message string, stmt inspector.Cursor, lines ...string) []analysis.SuggestedFix {
	n := stmt.Node()
	file := c.pass.Fset.File(n.Pos())
	following := stmt.Parent().Node().End()
	if next, ok := stmt.NextSibling(); ok {
		following = next.Node().Pos()
	}
	pos := n.End()
	if line := lineOf(file, pos); lineOf(file, following) > line {
		pos = file.LineStart(line+1) - 1
	}
	newline := "\n" + c.indentOf(n)
	return insert(message, pos, newline+strings.Join(lines, newline))
}

// appendElement adds an element to a literal that has some, on a line of its own if they are.
func (c *checker) appendElement(message string, lit *ast.CompositeLit, text string) []analysis.SuggestedFix {
	last, file := lit.Elts[len(lit.Elts)-1], c.pass.Fset.File(lit.Pos())
	if line := lineOf(file, last.End()); line < lineOf(file, lit.Rbrace) {
		return insert(message, file.LineStart(line+1)-1, "\n"+c.indentOf(last)+text+",")
	}
	return insert(message, last.End(), ", "+text)
}

// indentOf returns the indentation of a node that begins a line of formatted code.
func (c *checker) indentOf(n ast.Node) string {
	return strings.Repeat("\t", c.pass.Fset.PositionFor(n.Pos(), false).Column-1)
}

// isInScope reports whether v's name refers to it at pos.
func (f *function) isInScope(v *types.Var, pos token.Pos) bool {
	return v != nil && f.lookup(v.Name(), pos) == v
}

// lookup starts from f's scope, since a search from the package's is linear in the file.
func (f *function) lookup(name string, pos token.Pos) types.Object {
	body, _ := f.cur.LastChild()
	signature, _ := body.PrevSibling()
	_, obj := f.info.Scopes[signature.Node()].Innermost(pos).LookupParent(name, pos)
	return obj
}

// initType returns the type of a plan's Init, such as "[]catacomb.Worker".
func (f *function) initType(plan *ast.CompositeLit) string {
	field, _, _ := types.LookupFieldOrMethod(f.info.TypeOf(plan), false, nil, "Init")
	if field == nil {
		return ""
	}
	imported := true
	text := types.TypeString(field.Type(), func(pkg *types.Package) string {
		name, ok := f.lookup(pkg.Name(), plan.Pos()).(*types.PkgName)
		imported = imported && ok && name.Imported() == pkg
		return pkg.Name()
	})
	if !imported {
		return ""
	}
	return text
}

// catacombAt returns an expression for a catacomb that is a parameter of f, or is in
// its receiver, or likewise for a function around it.
func (f *function) catacombAt(pos token.Pos) string {
	isCatacomb := func(t types.Type) bool {
		name, _ := qualifiedName(t)
		return name == "catacomb.Catacomb"
	}
	for ; f != nil; f = f.enclosing(f.cur.Parent()) {
		for _, v := range f.params()[1:] {
			if isCatacomb(v.Type()) && f.isInScope(v, pos) {
				return v.Name()
			}
		}
		recv := f.sig.Recv()
		if !f.isInScope(recv, pos) || !underlyingIs[*types.Pointer](recv.Type()) {
			continue
		}
		if add := method(recv.Type(), "Add"); add != nil && isCatacomb(add.Signature().Recv().Type()) {
			return recv.Name()
		}
		for _, field := range fieldsOf(recv.Type()) {
			if isCatacomb(field.Type()) {
				return recv.Name() + "." + field.Name()
			}
		}
	}
	return ""
}

// errorResults returns the operands of a return from f with err, such as "nil, err".
func (f *function) errorResults() string {
	results := resultTypes(f.sig.Results())
	if len(results) == 0 || !types.Identical(results[len(results)-1], errorType) {
		return ""
	}
	var text string
	for _, t := range results[:len(results)-1] {
		zero := zeroOf(t)
		if zero == "" {
			return ""
		}
		text += zero + ", "
	}
	return text + "err"
}

func zeroOf(t types.Type) string {
	basic, ok := t.Underlying().(*types.Basic)
	switch {
	case types.AssignableTo(types.Typ[types.UntypedNil], t):
		return "nil"
	case !ok:
		return ""
	case basic.Info()&types.IsString != 0:
		return `""`
	case basic.Info()&types.IsBoolean != 0:
		return "false"
	}
	return "0"
}
