package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// useOfVariable is useOf for an identifier. It ignores a worker's uses of itself in
// its own plan or goroutines, since those do not give it an owner.
func (c *checker) useOfVariable(cur inspector.Cursor, v *types.Var) use {
	if cur.Node().Pos() == v.Pos() {
		return use{}
	}
	u := c.useOf(cur, 0)
	for outer := range cur.Enclosing((*ast.CompositeLit)(nil), (*ast.CallExpr)(nil), (*ast.GoStmt)(nil)) {
		var self bool
		switch n := outer.Node().(type) {
		case *ast.CompositeLit:
			self = c.planSiteOwner(n) == v
		case *ast.CallExpr:
			self = c.tombOwner(n) == v || c.isTaskOf(n) == v
		case *ast.GoStmt:
			self = u.internally
		}
		if self && within(outer.Node(), v.Pos()) {
			break
		} else if self {
			return use{}
		}
	}
	return u
}

// isTaskOf returns w for a call such as w.Go or w.catacomb.Add, which adds a task or
// a child to w's own catacomb.
func (c *checker) isTaskOf(call *ast.CallExpr) *types.Var {
	fn := typeutil.StaticCallee(c.info, call)
	if fn == nil || c.receiverOf(call) == nil || !isCatacombOrTomb(fn.Signature().Recv().Type()) {
		return nil
	}
	switch fn.Name() {
	case "Add", "Go", "Keep", "OnDying", "Defer":
		return c.container(c.receiverOf(call))
	}
	return nil
}

// strongestUse returns the use of v that has the greatest effect, on any path.
func (c *checker) strongestUse(v *types.Var) (strongest use) {
	for _, cur := range c.identsOf(v) {
		if u := c.useOfVariable(cur, v); u.effect > strongest.effect {
			strongest = u
		}
	}
	return strongest
}

// A mention is one use of a variable, with its position and how it is captured.
type mention struct {
	use
	pos       token.Pos
	captured  bool // in a closure or by address, so it may see later values too
	deferred  bool // in a defer statement
	addressed bool
}

func (f *function) mentionsOf(v *types.Var) []mention {
	var all []mention
	for _, cur := range f.identsOf(v) {
		m := mention{use: f.useOfVariable(cur, v), pos: cur.Node().Pos()}
		if unary, ok := cur.Parent().Node().(*ast.UnaryExpr); ok && unary.Op == token.AND && !isStruct(v.Type()) {
			m.addressed, m.captured = true, true
		}
		for outer := range cur.Enclosing((*ast.FuncLit)(nil), (*ast.DeferStmt)(nil)) {
			if outer == f.cur {
				break
			}
			_, m.deferred = outer.Node().(*ast.DeferStmt)
			m.captured = m.captured || !m.deferred
		}
		all = append(all, m)
	}
	return all
}
