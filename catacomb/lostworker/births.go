package lostworker

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// A kind says what a function's caller gets with a worker. Of two kinds that
// one function returns, the lesser stands for both.
type kind uint8

const (
	borrowed  kind = iota // somebody else's, for all we know
	inert                 // new, and does nothing until a catacomb takes it
	running               // new, and has to be stopped
	opaque                // new, with no sign of how it starts; taken to be running
	unstarted             // new, and has yet to be started
)

// A birth is a place where a function comes by a worker that nobody else has:
// a call of a constructor, or the allocation of a struct.
type birth struct {
	cur       inspector.Cursor // a call, a composite literal, or the name in "var w T"
	slot      int              // which of a call's results
	typ       types.Type
	kind      kind
	allocated bool // not a constructor's result
	unowned   bool // inert, and straight from Sexton, so that nobody can have taken it
	trace     lazy[*trace]
}

func (b *birth) expr() ast.Expr { return b.cur.Node().(ast.Expr) }

// A start sets going a worker that already exists.
type start struct {
	node ast.Node   // a call or a go statement
	root *types.Var // the variable that holds the worker
	plan *ast.CompositeLit
}

// isSure reports whether s is a start whatever its worker's state. A go
// statement is one only if the worker is known not to be running yet.
func (s start) isSure() bool {
	_, call := s.node.(*ast.CallExpr)
	return call
}

func (f *function) births() []*birth {
	return f.made.get(nil, func() (all []*birth) {
		allocate := func(cur inspector.Cursor, t types.Type) {
			if isStruct(deref(t)) && (f.isStoppable(t) || hasLifeline(t)) {
				all = append(all, &birth{cur: cur, typ: deref(t), kind: unstarted, allocated: true})
			}
		}
		for cur := range f.own((*ast.CallExpr)(nil), (*ast.CompositeLit)(nil), (*ast.ValueSpec)(nil)) {
			switch n := cur.Node().(type) {
			case *ast.CompositeLit:
				allocate(cur, f.info.TypeOf(n))
			case *ast.ValueSpec:
				for i, name := range n.Names {
					if v := f.variable(name); v != nil && len(n.Values) == 0 && isStruct(v.Type()) {
						allocate(cur.ChildAt(edge.ValueSpec_Names, i), v.Type())
					}
				}
			case *ast.CallExpr:
				if fun := f.info.Types[n.Fun]; !fun.IsType() && !fun.IsBuiltin() {
					all = append(all, f.constructed(cur, n)...)
				} else if f.isBuiltin(n, "new") && f.info.Types[n.Args[0]].IsType() {
					allocate(cur, f.info.TypeOf(n))
				}
			}
		}
		return all
	})
}

// constructed returns a birth for each new worker that a call returns.
func (f *function) constructed(cur inspector.Cursor, call *ast.CallExpr) (all []*birth) {
	results := resultTypes(f.info.TypeOf(call))
	if slices.ContainsFunc(results, underlies[*types.Signature]) {
		return nil // it comes with a function that presumably stops it
	}
	for i, t := range results {
		if !f.isWorker(t) {
			continue
		}
		k := f.resultKind(call, i)
		if k == borrowed {
			continue
		}
		if isInert(t) {
			k = inert
		}
		_, fn := f.callee(call)
		all = append(all, &birth{cur: cur, slot: i, typ: t, kind: k, unowned: k == inert && fn != nil && inSexton(fn.Pkg())})
	}
	return all
}

// origins returns the births that an operand may come from. It returns false if
// the operand may also be a worker from anywhere else.
func (f *function) origins(op operand) ([]*birth, bool) {
	var all []*birth
	seen := make(map[*types.Var]bool)
	var visit func(operand) bool
	visit = func(op operand) bool {
		if op.expr == nil || f.isNil(f.bare(op.expr)) {
			return true
		}
		e := f.bare(op.expr)
		for _, b := range f.births() {
			if b.expr() == e && b.slot == op.slot {
				all = append(all, b)
				return true
			}
		}
		v := f.variable(e)
		if !f.declares(v) || seen[v] {
			return seen[v]
		}
		seen[v] = true
		for _, b := range f.births() {
			if f.variable(b.expr()) == v {
				all = append(all, b)
			}
		}
		defs, ok := f.definitions(v)
		for _, def := range defs {
			ok = visit(def) && ok
		}
		return ok
	}
	ok := visit(op)
	return all, ok
}

// starts returns the places where f starts a worker that one of its variables holds.
func (f *function) starts() []start {
	return f.started.get(nil, func() (all []start) {
		for cur := range f.own((*ast.CallExpr)(nil), (*ast.GoStmt)(nil)) {
			switch n := cur.Node().(type) {
			case *ast.GoStmt:
				for id := range cur.Preorder((*ast.Ident)(nil)) {
					v := f.variable(id.Node().(*ast.Ident))
					if f.declares(v) && !within(n, v.Pos()) && !isLifeline(v.Type()) && f.isStoppable(v.Type()) {
						all = append(all, start{node: n, root: v})
					}
				}
			case *ast.CallExpr:
				if s := f.startedBy(n); f.declares(s.root) {
					all = append(all, s)
				}
			}
		}
		return all
	})
}

func (f *function) startedBy(call *ast.CallExpr) start {
	fn := typeutil.StaticCallee(f.info, call)
	if fn == nil || fn.Pkg() == nil {
		return start{}
	}
	if fn.Name() == "Invoke" && fn.Pkg().Name() == "catacomb" && len(call.Args) > 0 {
		plan, _ := f.resolve(call.Args[len(call.Args)-1]).(*ast.CompositeLit)
		return start{node: call, root: f.siteOf(plan), plan: plan}
	}
	if v := f.tombOwner(call); v != nil {
		return start{node: call, root: v}
	}
	for i, r := range f.rolesOf(fn) {
		if arg := f.argument(call, i); r == startsIt && arg != nil {
			return start{node: call, root: f.rootOf(arg)}
		}
	}
	return start{}
}

// tombOwner returns w for the call w.tomb.Go(f), if w is a worker.
func (c *checker) tombOwner(call *ast.CallExpr) *types.Var {
	fn := typeutil.StaticCallee(c.info, call)
	if fn == nil || fn.Name() != "Go" || c.receiverOf(call) == nil || fn.Pkg().Name() != "tomb" {
		return nil
	}
	if v := c.container(c.receiverOf(call)); v != nil && !isLifeline(v.Type()) && hasLifeline(v.Type()) {
		return v
	}
	return nil
}

// siteOf returns the variable that holds the Site of a catacomb.Plan, or nil.
func (c *checker) siteOf(plan *ast.CompositeLit) *types.Var {
	if plan == nil {
		return nil
	}
	if name, _ := qualifiedName(c.info.TypeOf(plan)); name != "catacomb.Plan" {
		return nil
	}
	return c.container(fieldValue(plan, "Site"))
}

// container is like rootOf, but gives nil if e goes through a pointer field,
// since what that points to may be anyone's.
func (c *checker) container(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.SelectorExpr:
		if isStruct(c.info.TypeOf(e)) {
			return c.container(e.X)
		}
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return c.container(e.X)
		}
	}
	return c.variable(e)
}

// startsLater reports whether f has a start for the worker born at b.
func (f *function) startsLater(b *birth) bool {
	return slices.ContainsFunc(f.starts(), func(s start) bool {
		from, _ := f.origins(f.operandOf(s.root))
		return slices.Contains(from, b)
	})
}

// operandOf returns an operand that stands for a variable's value.
func (c *checker) operandOf(v *types.Var) operand {
	if all := c.identsOf(v); len(all) > 0 {
		return operand{expr: all[0].Node().(ast.Expr)}
	}
	return operand{}
}
