package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// This file finds the workers that may be dropped because something else ends them: a
// context that has an owner or has ended, a stop channel, or the closing of their source.

// endsAnyway reports whether a worker that a path drops at pos leaks nothing.
func (w *walker) endsAnyway(s *state, reason lossReason, pos token.Pos) bool {
	call, ok := s.start.(*ast.CallExpr)
	if !ok || s.kind == inert || reason == overwritten {
		return false
	}
	hasLifetime := w.endsWithContext(s) && !w.mayBeForeignWatcher(call)
	if hasLifetime && w.hasEnded(call, reason, pos) {
		return true
	}
	// Workers that are made again and again pile up until they end.
	return !w.isRepeated(w.site.cur) &&
		(hasLifetime && (w.hasOwnedContext(call) || w.isCancelledElsewhere(call)) || w.hasStopChannel(call) || w.defersCloseOfSource(call))
}

// mayBeForeignWatcher reports whether a call has no body and returns a watcher as an
// interface. Sexton's own watchers take no context.
func (w *walker) mayBeForeignWatcher(call *ast.CallExpr) bool {
	local, fn := w.callee(call)
	return local == nil && fn == nil && types.IsInterface(w.site.typ) && w.isWatcher(w.site.typ)
}

// isRepeated reports whether cur is in a loop that has no bound.
func (c *checker) isRepeated(cur inspector.Cursor) bool {
	for outer := range cur.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil), (*ast.FuncLit)(nil)) {
		switch n := outer.Node().(type) {
		case *ast.ForStmt:
			if n.Post == nil {
				return true
			}
		case *ast.RangeStmt:
			if underlyingIs[*types.Chan](c.info.TypeOf(n.X)) {
				return true
			}
		default:
			return false
		}
	}
	return false
}

func (c *checker) hasOwnedContext(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, c.isOwnedContext)
}

// isOwnedContext reports whether e is the context of a catacomb, a tomb, an errgroup or a test.
func (c *checker) isOwnedContext(e ast.Expr) bool {
	if !c.isCancellable(e) {
		return false
	}
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		return c.makesOwnedContext(call)
	}
	v := c.variable(e)
	if v == nil || v.Kind() == types.PackageVar {
		return false
	}
	owned, ok := c.owned[v]
	if !ok {
		c.owned[v] = false
		owned = c.holdsOwnedContext(v)
		c.owned[v] = owned
	}
	return owned
}

func (c *checker) makesOwnedContext(call *ast.CallExpr) bool {
	if from := c.receiverOf(call); from != nil && calleeName(call) == "Context" {
		t := c.info.TypeOf(from)
		return isCatacombOrTomb(t) || method(t, "Cleanup") != nil
	}
	return c.hasOwnedContext(call) || slices.ContainsFunc(resultTypes(c.info.TypeOf(call)), func(t types.Type) bool {
		name, _ := qualifiedName(t)
		return isCatacombOrTomb(t) || name == "errgroup.Group"
	})
}

func (c *checker) holdsOwnedContext(v *types.Var) (owned bool) {
	for _, cur := range c.identsOf(v) {
		switch kind, i := cur.ParentEdge(); kind {
		case edge.Field_Names:
			owned = owned || c.isGivenOwnedContext(cur, v)
		case edge.AssignStmt_Lhs, edge.ValueSpec_Names:
			_, rhs := sides(cur.Parent().Node())
			call, ok := ast.Unparen(nth(rhs, i).expr).(*ast.CallExpr)
			if ok && calleeName(call) == "WithoutCancel" {
				return false
			}
			owned = owned || ok && c.makesOwnedContext(call) || len(rhs) > 0 && c.isOwnedContext(nth(rhs, i).expr)
		}
	}
	return owned
}

// isGivenOwnedContext reports whether each use of a function, in this package, passes it
// an owned context for the parameter v, which is declared at cur.
func (c *checker) isGivenOwnedContext(cur inspector.Cursor, v *types.Var) bool {
	f := c.enclosing(cur)
	if f == nil {
		return false
	}
	uses := []inspector.Cursor{f.cur}
	if f.obj != nil {
		uses = slices.DeleteFunc(slices.Clone(c.identsOf(f.obj)), func(use inspector.Cursor) bool {
			return use.ParentEdgeKind() == edge.FuncDecl_Name
		})
	}
	index := slices.Index(f.params(), v)
	return index > 0 && len(uses) > 0 && !slices.ContainsFunc(uses, func(use inspector.Cursor) bool {
		if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
			use = use.Parent()
		}
		if use.ParentEdgeKind() != edge.CallExpr_Fun {
			return !c.isRunByCatacomb(use)
		}
		arg := c.argument(use.Parent().Node().(*ast.CallExpr), index)
		return arg == nil || c.isRepeated(use) || !c.isOwnedContext(arg)
	})
}

// isRunByCatacomb reports whether the function at cur is given to Sexton, to be called
// once with a catacomb's context.
func (c *checker) isRunByCatacomb(cur inspector.Cursor) bool {
	var obj types.Object
	switch cur.ParentEdgeKind() {
	case edge.CallExpr_Args:
		if _, fn := c.callee(cur.Parent().Node().(*ast.CallExpr)); fn != nil {
			obj = fn
		}
	case edge.KeyValueExpr_Value:
		if field := c.fieldInLiteral(cur); field != nil {
			obj = field
		}
	case edge.AssignStmt_Rhs:
		lhs, _ := sides(cur.Parent().Node())
		to := lhs[cur.ParentEdgeIndex()]
		field, ok := to.(*ast.SelectorExpr)
		if !ok {
			return c.anyMentionOfLocal(to, func(use inspector.Cursor) bool {
				return use.ParentEdgeKind() != edge.AssignStmt_Rhs && c.isRunByCatacomb(use)
			})
		}
		obj = c.info.ObjectOf(field.Sel)
	}
	return obj != nil && inSexton(obj.Pkg()) && slices.Contains([]string{"Run", "Go", "Keep", "Work", "Start", "Source"}, obj.Name())
}

// hasEnded reports whether one of a call's contexts is known to be done at pos.
func (w *walker) hasEnded(call *ast.CallExpr, reason lossReason, pos token.Pos) bool {
	asks := func(n ast.Node, name string) bool {
		return n != nil && anyExpr(n, func(e ast.Expr) bool {
			asked, ok := e.(*ast.CallExpr)
			if !ok || calleeName(asked) != name || w.receiverOf(asked) == nil {
				return false
			}
			return w.isGivenContext(call, w.receiverOf(asked))
		})
	}
	at, _ := w.cur.FindByPos(pos, pos+1)
	for outer := range at.Enclosing() {
		switch n := outer.Node().(type) {
		case *ast.CommClause:
			if asks(n.Comm, "Done") {
				return true
			}
		case *ast.IfStmt:
			cond, ok := n.Cond.(*ast.BinaryExpr)
			if ok && cond.Op == token.NEQ && within(n.Body, pos) && (asks(n.Init, "Err") || asks(cond, "Err")) {
				return true
			}
		case *ast.BlockStmt:
			if slices.ContainsFunc(n.List, func(stmt ast.Stmt) bool {
				wait, ok := stmt.(*ast.ExprStmt)
				return ok && (stmt.Pos() < pos || reason == discarded) && isReceive(wait.X) && asks(wait, "Done")
			}) {
				return true
			}
		case *ast.FuncLit:
			return false
		}
	}
	return false
}

func isReceive(e ast.Expr) bool {
	unary, ok := ast.Unparen(e).(*ast.UnaryExpr)
	return ok && unary.Op == token.ARROW
}

// hasStopChannel reports whether a call is given a Dying or Done channel, or a local
// channel of struct{} that is closed.
func (c *checker) hasStopChannel(call *ast.CallExpr) bool {
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		if t := c.info.TypeOf(arg); !underlyingIs[*types.Chan](t) || !isStopSignal(t) {
			return false
		}
		if from, ok := c.resolve(arg).(*ast.CallExpr); ok && (calleeName(from) == "Dying" || calleeName(from) == "Done") {
			return true
		}
		return c.anyMentionOfLocal(arg, func(cur inspector.Cursor) bool {
			closing, ok := cur.Parent().Node().(*ast.CallExpr)
			return ok && c.isBuiltin(closing, "close")
		})
	})
}

// defersCloseOfSource reports whether call is x.M() in a function that has defer x.Close().
func (c *checker) defersCloseOfSource(call *ast.CallExpr) bool {
	return c.anyMentionOfLocal(c.receiverOf(call), func(cur inspector.Cursor) bool {
		sel, ok := cur.Parent().Node().(*ast.SelectorExpr)
		if !ok || sel.Sel.Name != "Close" {
			return false
		}
		for range cur.Enclosing((*ast.DeferStmt)(nil)) {
			return true
		}
		return false
	})
}

func (c *checker) anyMentionOfLocal(e ast.Expr, match func(inspector.Cursor) bool) bool {
	v := c.variable(e)
	return v != nil && v.Kind() != types.PackageVar && slices.ContainsFunc(c.identsOf(v), match)
}
