package lostworker_test

import (
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// These tests take out each registration of a correct program in turn: a call of
// Catacomb.Add, or an element of a list of workers for Init. The result is taken to
// leak unless it no longer compiles, the worker goes with the registration, or the
// test's own list says why it does not.

func TestReportsRegistrationsTakenOutOfFixtures(t *testing.T) {
	p, err := loadFixtures()
	require.NoError(t, err)
	s := score{harmless: map[string]string{}}
	s.mutate(t, p, func(file string) bool {
		return !strings.Contains(file, "/example.com/") && !strings.Contains(file, "/standin/")
	})
	s.check(t)
}

func TestReportsRegistrationsTakenOutOfExamples(t *testing.T) {
	if !*slow {
		t.Skip("needs -real: it loads the examples and their dependencies")
	}
	const sexton = "github.com/sexton/sexton/"
	library := []string{sexton + "catacomb", sexton + "dependency", sexton + "retry", sexton + "retry/ledger", sexton + "watcher"}
	s := score{harmless: map[string]string{}}
	for _, module := range []struct {
		config   packages.Config
		patterns []string
	}{
		{packages.Config{Dir: "../.."}, []string{"./examples/..."}},
		{packages.Config{Dir: "../../examples/clustercache"}, []string{"./..."}},
		{packages.Config{Dir: "../../examples/operator"}, []string{"./..."}},
		{packages.Config{Dir: "../..", Tests: true}, nil}, // the library's Example functions
	} {
		p, err := load(module.config, slices.Concat(module.patterns, library)...)
		require.NoError(t, err)
		s.mutate(t, p, func(file string) bool {
			return strings.Contains(file, "/examples/") || strings.HasPrefix(filepath.Base(file), "example")
		})
	}
	s.check(t)
}

// A score counts what became of the mutants.
type score struct {
	harmless map[string]string // why a mutant does not leak, by its name

	leaks, reported, rejected, excused int
}

func (s *score) mutate(t *testing.T, p program, include func(file string) bool) {
	before := p.analyze(t)
	for _, m := range mutantsOf(p, include) {
		mutated, errs := p.edit(t, m.edit)
		// Anything else that is left unused would have been taken out with the registration.
		if slices.ContainsFunc(errs, func(e types.Error) bool { return e.Msg == "declared and not used: "+m.worker }) {
			s.rejected++
			continue
		}
		require.False(t, slices.ContainsFunc(errs, func(e types.Error) bool { return !e.Soft }), "%s: %v", m.name, errs)
		reported := false
		for where := range mutated.analyze(t) {
			_, old := before[where]
			reported = reported || !old
		}
		switch why, harmless := s.harmless[m.name]; {
		case harmless:
			s.excused++
			t.Logf("no leak: %s: %s (reported: %t)", m.name, why, reported)
		case reported:
			s.leaks++
			s.reported++
			t.Logf("reported: %s", m.name)
		default:
			s.leaks++
			t.Logf("missed: %s", m.name)
		}
	}
}

func (s *score) check(t *testing.T) {
	t.Logf("reported %d of %d leaks; %d more mutants do not compile, and %d do not leak", s.reported, s.leaks, s.rejected, s.excused)
	assert.Len(t, s.harmless, s.excused, "each harmless mutant is listed once")
	assert.Greater(t, s.leaks, 10)
	assert.GreaterOrEqual(t, s.reported*10, s.leaks*9)
}

// A mutant is a program with one registration taken out. Its lines keep their numbers.
type mutant struct {
	name   string // package/file.go function worker
	worker string
	edit   analysis.TextEdit
}

func mutantsOf(p program, include func(file string) bool) (all []mutant) {
	for _, pkg := range p.pkgs {
		for _, file := range pkg.Syntax {
			path := filepath.ToSlash(p.fset.File(file.FileStart).Name())
			for _, decl := range file.Decls {
				fn, ok := decl.(*ast.FuncDecl)
				if !ok || !include(path) || expectsReport(file, fn) {
					continue
				}
				for _, m := range mutantsIn(pkg.TypesInfo, fn) {
					m.name = filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(path) + " " + fn.Name.Name + " " + m.worker
					all = append(all, m)
				}
			}
		}
	}
	return all
}

// expectsReport reports whether fn is a fixture that is wrong already.
func expectsReport(file *ast.File, fn *ast.FuncDecl) bool {
	return slices.ContainsFunc(file.Comments, func(c *ast.CommentGroup) bool {
		return fn.Pos() < c.Pos() && c.Pos() < fn.End() && strings.HasPrefix(c.Text(), "want ")
	})
}

func mutantsIn(info *types.Info, fn *ast.FuncDecl) (all []mutant) {
	replace := func(worker ast.Expr, n ast.Node, text string) {
		if _, madeHere := worker.(*ast.CallExpr); !madeHere {
			edit := analysis.TextEdit{Pos: n.Pos(), End: n.End(), NewText: []byte(text)}
			all = append(all, mutant{worker: types.ExprString(worker), edit: edit})
		}
	}
	isWorkerList := func(e ast.Expr) bool {
		list, ok := info.TypeOf(e).(*types.Slice)
		return ok && strings.HasSuffix(types.Unalias(list.Elem()).String(), "catacomb.Worker")
	}
	for n := range ast.Preorder(fn) {
		var listed []ast.Expr
		switch n := n.(type) {
		case *ast.CompositeLit:
			if isWorkerList(n) {
				listed = n.Elts
			}
		case *ast.CallExpr:
			switch callee := typeutil.Callee(info, n).(type) {
			case *types.Builtin:
				if callee.Name() == "append" && isWorkerList(n) {
					listed = n.Args[1:]
				}
			case *types.Func:
				if strings.HasSuffix(callee.FullName(), "catacomb.Catacomb).Add") {
					replace(n.Args[0], n, "func() error { return nil }()")
				}
			}
		}
		for _, worker := range listed {
			replace(worker, worker, "nil")
		}
	}
	return all
}
