package lostworker

import (
	"go/ast"
	"go/token"
	"strings"
)

const directive = "//lostworker:ignore"

// ignoredLines returns the lines that directives silence: a directive's own if
// it follows code, and otherwise the next.
func ignoredLines(lines *token.File, file *ast.File) map[int]bool {
	code := make(map[int]bool)
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); comment || n == nil {
			return false
		}
		code[lineOf(lines, n.Pos())] = true
		code[lineOf(lines, n.End())] = true
		return true
	})
	ignored := make(map[int]bool)
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if strings.Fields(comment.Text)[0] != directive {
				continue
			}
			line := lineOf(lines, comment.Pos())
			if !code[line] {
				line++
			}
			ignored[line] = true
		}
	}
	return ignored
}

// lineOf returns the line in the file itself, whatever //line comments say.
func lineOf(lines *token.File, pos token.Pos) int {
	return lines.PositionFor(pos, false).Line
}
