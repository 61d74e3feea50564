package lostworker

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A truth is what a path knows about a condition.
type truth uint8

const (
	unknown truth = iota
	yes
	no
	correlated // depends, in an unknown way, on whether the constructor succeeded
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) not() truth {
	if t == yes || t == no {
		return truthOf(t == no)
	}
	return t
}

func (t truth) and(u truth) truth {
	switch {
	case t == no || u == no:
		return no
	case t == correlated || u == correlated:
		return correlated
	}
	return min(t, u)
}

// keyOf returns a canonical key for an expression, or "" if it has none. Equal keys
// mean equal values, unless a variable in them is assigned in between.
func (c *checker) keyOf(e ast.Expr) string {
	join := func(format string, parts ...ast.Expr) string {
		var keys []any
		for _, part := range parts {
			key := c.keyOf(part)
			if key == "" {
				return ""
			}
			keys = append(keys, key)
		}
		return fmt.Sprintf(format, keys...)
	}
	if value := c.info.Types[e].Value; value != nil {
		return "#" + value.ExactString()
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v := c.variable(e); v != nil {
			return fmt.Sprintf("[%s %d]", v.Name(), v.Pos())
		} else if c.isNil(e) {
			return "#nil"
		}
	case *ast.SelectorExpr:
		if c.info.Selections[e] == nil {
			return c.keyOf(e.Sel)
		}
		return join("%s."+e.Sel.Name+";", e.X)
	case *ast.StarExpr:
		return join("*%s", e.X)
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return join("!%s", e.X)
		}
	case *ast.BinaryExpr:
		return join("(%s"+strings.ReplaceAll(e.Op.String(), "%", "%%")+"%s)", e.X, e.Y)
	case *ast.CallExpr:
		if c.isBuiltin(e, "len") {
			return join("len(%s)", e.Args[0])
		} else if len(e.Args) == 0 {
			return join("%s()", e.Fun)
		}
	}
	return ""
}

// A predicate is a normalised condition, so that x != nil and nil == x share a key.
type predicate struct {
	subject, rest string
	negated       bool
}

func (c *checker) predicateOf(e ast.Expr) predicate {
	cmp, ok := ast.Unparen(e).(*ast.BinaryExpr)
	if !ok || cmp.Op == token.LAND || cmp.Op == token.LOR {
		return predicate{subject: c.keyOf(e)}
	}
	x, y, op := c.keyOf(cmp.X), c.keyOf(cmp.Y), cmp.Op
	if x == "" || y == "" {
		return predicate{}
	}
	if op == token.GTR && y == "#0" && strings.HasPrefix(x, "len(") {
		op = token.NEQ
	}
	switch op {
	case token.EQL, token.NEQ:
		if x < y { // put a constant on the right: its "#" sorts first
			x, y = y, x
		}
		return predicate{x, "==" + y, op == token.NEQ}
	case token.LSS, token.GEQ:
		return predicate{x, "<" + y, op == token.GEQ}
	}
	return predicate{x, ">" + y, op == token.LEQ}
}

// isRetested reports whether f tests a subject more than once. Only such subjects
// are tracked, which keeps the number of paths down.
func (f *function) isRetested(subject string) bool {
	return f.tested.get(nil, func() map[string]int {
		count := make(map[string]int)
		var visit func(ast.Expr)
		visit = func(e ast.Expr) {
			count[f.predicateOf(e).subject]++
			for _, part := range logicalParts(e) {
				visit(part)
			}
		}
		for _, block := range f.graph.Blocks {
			if cond := f.conditionOf(block); cond != nil {
				visit(cond)
			}
		}
		return count
	})[subject] > 1 && subject != ""
}

// logicalParts returns the operands of !, && or ||.
func logicalParts(e ast.Expr) []ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return []ast.Expr{e.X}
		}
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return []ast.Expr{e.X, e.Y}
		}
	}
	return nil
}

func isOr(e ast.Expr) bool {
	b, ok := ast.Unparen(e).(*ast.BinaryExpr)
	return ok && b.Op == token.LOR
}

// learn records that e has the given value on this path.
func (w *walker) learn(s *state, e ast.Expr, value bool) {
	parts := logicalParts(e)
	if len(parts) == 1 {
		w.learn(s, parts[0], !value)
		return
	}
	if len(parts) == 2 && value != isOr(e) {
		w.learn(s, parts[0], value)
		w.learn(s, parts[1], value)
		return
	}
	for i, part := range parts { // if one operand is known not to decide e, the other does
		if w.eval(s, part) == truthOf(!value) {
			w.learn(s, parts[1-i], value)
		}
	}
	if c := w.predicateOf(e); w.isRetested(c.subject) {
		s.known[c.subject+c.rest] = truthOf(value != c.negated)
	}
}

// eval evaluates a condition, assuming that the constructor succeeded.
func (w *walker) eval(s *state, e ast.Expr) truth {
	if value := w.info.Types[e].Value; value != nil && value.Kind() == constant.Bool {
		return truthOf(constant.BoolVal(value))
	}
	var t truth
	switch parts := logicalParts(e); {
	case len(parts) == 1:
		return w.eval(s, parts[0]).not()
	case isOr(e):
		t = w.eval(s, parts[0]).not().and(w.eval(s, parts[1]).not()).not()
	case len(parts) == 2:
		t = w.eval(s, parts[0]).and(w.eval(s, parts[1]))
	default:
		t = w.evalSuccessCheck(s, e)
	}
	if t != unknown {
		return t
	}
	c := w.predicateOf(e)
	t = s.known[c.subject+c.rest]
	if t == unknown && strings.HasPrefix(c.rest, "==#") {
		for key, value := range s.known {
			if value == yes && strings.HasPrefix(key, c.subject+"==#") {
				t = no // it equals another constant
			}
		}
	}
	if c.negated {
		return t.not()
	}
	return t
}

// evalSuccessCheck evaluates a condition that tests whether the constructor succeeded.
func (w *walker) evalSuccessCheck(s *state, e ast.Expr) truth {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident, *ast.SelectorExpr:
		return s.succeeded[w.keyOf(e)]
	case *ast.BinaryExpr:
		if e.Op != token.EQL && e.Op != token.NEQ {
			break
		}
		for _, pair := range [][2]ast.Expr{{e.X, e.Y}, {e.Y, e.X}} {
			if w.isNilError(s, pair[0]) {
				return truthOf(w.isNil(pair[1]) == (e.Op == token.EQL))
			}
			if w.isNil(pair[1]) && w.isTheWorker(s, pair[0]) {
				return truthOf(e.Op == token.NEQ)
			}
		}
	case *ast.CallExpr:
		if errorTestName(calleeName(e)) && len(e.Args) > 0 && w.isNilError(s, e.Args[0]) {
			return no
		}
	}
	if w.dependsOnSuccess(s, e) {
		return correlated
	}
	return unknown
}

func (w *walker) isTheWorker(s *state, e ast.Expr) bool {
	return s.hasAlias(w.variable(e)) || s.field != "" && s.field == w.keyOf(e)
}

// isNilError reports whether e is an error that is nil while the worker runs: the
// result of its constructor, Invoke, or its own Add or Go, or a wrapper of one.
func (w *walker) isNilError(s *state, e ast.Expr) bool {
	if !isError(w.info.TypeOf(e)) {
		return false
	}
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return s.succeeded[w.keyOf(e)] == yes
	}
	return s.start == ast.Node(call) || s.hasAlias(w.isTaskOf(call)) ||
		slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return w.isNilError(s, arg) })
}

func (w *walker) dependsOnSuccess(s *state, n ast.Node) bool {
	return anyExpr(n, func(e ast.Expr) bool {
		return s.start == ast.Node(e) || len(s.succeeded) > 0 && s.succeeded[w.keyOf(e)] != unknown
	})
}

// applyAssignment updates what a path knows for an assignment.
func (w *walker) applyAssignment(s *state, n ast.Node) {
	lhs, rhs := sides(n)
	if len(lhs) == 0 {
		return
	}
	before := s.clone()
	for _, to := range lhs {
		w.forget(s, to)
	}
	for i, to := range lhs {
		key, t, from := w.keyOf(to), w.info.TypeOf(to), nth(rhs, i).expr
		switch {
		case key == "":
		case from == nil:
			if isBool(t) && w.isFlag(to) {
				s.known[key] = no
			}
		case len(lhs) == len(rhs) && w.isNilError(before, from):
			s.succeeded[key] = yes
		case len(lhs) == len(rhs) && isBool(t) && w.dependsOnSuccess(before, from):
			s.succeeded[key] = w.eval(before, from)
		case i == 1 && len(rhs) == 1 && w.isReceiveFromWorker(before, from):
			s.succeeded[key] = yes // a worker's channel stays open while it runs
		case before.start == ast.Node(ast.Unparen(from)):
			if isError(t) || isBool(t) {
				s.succeeded[key] = yes
			}
		case w.dependsOnSuccess(before, from):
			s.succeeded[key] = correlated
		case len(lhs) != len(rhs) || !w.isFlag(to):
		case isBool(t):
			if value := w.eval(before, from); value != unknown {
				s.known[key] = value
			}
		case isError(t) && w.isFailure(before, from):
			s.known[key+"==#nil"] = no
		}
	}
}

// isReceiveFromWorker reports whether e is <-w.Changes() or the like.
func (w *walker) isReceiveFromWorker(s *state, e ast.Expr) bool {
	receive, ok := ast.Unparen(e).(*ast.UnaryExpr)
	if !ok || receive.Op != token.ARROW {
		return false
	}
	call, ok := w.resolve(receive.X).(*ast.CallExpr)
	return ok && w.isTheWorker(s, w.receiverOf(call))
}

// isFlag reports whether e is a variable that only the function's own
// statements assign, so that a path sees every change.
func (w *walker) isFlag(e ast.Expr) bool {
	v := w.variable(e)
	return w.declares(v) && !slices.ContainsFunc(w.mentions(v), func(m mention) bool {
		return m.captured && !m.deferred && m.effect == assigns || m.addressed
	})
}

// isFailure reports whether e looks like an error that is not nil.
func (w *walker) isFailure(s *state, e ast.Expr) bool {
	switch e := w.unwrap(e).(type) {
	case *ast.CompositeLit:
		return true
	case *ast.CallExpr:
		return calleeName(e) == "New" || calleeName(e) == "Errorf"
	case *ast.SelectorExpr:
		return w.info.Selections[e] == nil // another package's ErrSomething
	case *ast.Ident:
		v := w.variable(e)
		return v != nil && v.Kind() == types.PackageVar || s.known[w.keyOf(e)+"==#nil"] == no
	}
	return false
}

// forget drops what a path knows about a variable or field that is assigned.
func (w *walker) forget(s *state, e ast.Expr) {
	if assigned := w.keyOf(e); assigned != "" {
		stale := func(key string, _ truth) bool { return strings.Contains(key, assigned) }
		maps.DeleteFunc(s.known, stale)
		maps.DeleteFunc(s.succeeded, stale)
	}
}
