package lostworker

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ast/edge"
)

// cancels returns the functions that end a context among a call's arguments.
// A worker that was given that context ends with it.
func (f *function) cancels(n ast.Node) []*types.Var {
	var all []*types.Var
	seen := make(map[*types.Var]bool)
	var visit func(ast.Node)
	visit = func(n ast.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok {
			return
		}
		for _, arg := range call.Args {
			if t := f.info.TypeOf(arg); t == nil || niladic(t, "Deadline") == nil {
				continue
			}
			visit(arg)
			ctx := f.variable(arg)
			if !f.declares(ctx) || seen[ctx] {
				continue
			}
			seen[ctx] = true
			for _, cur := range f.identsOf(ctx) {
				if cur.ParentEdgeKind() != edge.AssignStmt_Lhs {
					continue
				}
				lhs, rhs := sides(cur.Parent().Node())
				visit(rhs[0])
				if v := f.variable(lhs[len(lhs)-1]); v != nil && underlies[*types.Signature](v.Type()) {
					all = append(all, v)
				}
			}
		}
	}
	visit(n)
	return all
}

// coverEarlier notes whether the end of the worker's context is already arranged.
func (w *walker) coverEarlier(s *state) {
	for _, cancel := range w.cancels(s.start) {
		for _, m := range w.mentions(cancel) {
			s.covered = s.covered || s.kind != inert && m.pos < s.start.Pos() && m.effect == hands
		}
	}
}

// applyCancels takes the end of a running worker's context as stopping it.
func (w *walker) applyCancels(s *state, n ast.Node) {
	if s.start == nil || s.kind == inert {
		return
	}
	for _, cancel := range w.cancels(s.start) {
		for _, m := range w.mentions(cancel) {
			switch {
			case !within(n, m.pos) || m.effect < copies:
			case m.deferred:
				s.covered = true
			default:
				w.excuse(s)
			}
		}
	}
}
