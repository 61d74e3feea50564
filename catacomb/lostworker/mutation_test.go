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

// implicitChildren are the mutants that do not leak: each worker is invoked with
// the context of the catacomb that would have added it.
var implicitChildren = []string{
	"catacomb/example_test.go ExampleCatacomb_Add counter",
	"clustercache/app.go assemble a.engine",
	"demo/main.go run replica",
	"dependency/example_test.go ExampleEngine_Ready engine",
	"quickstart/main.go run engine",
}

// The test takes out each registration in turn: a call of Catacomb.Add, or an element
// of a list of workers for Init. Every mutant that compiles counts as a leak, but for
// implicitChildren. With -real it includes the examples.
func TestReportsRegistrationsThatAreTakenOut(t *testing.T) {
	var s score
	p, err := loadFixtures()
	require.NoError(t, err)
	s.mutate(t, p, func(file string) bool {
		return !strings.Contains(file, "/example.com/") && !strings.Contains(file, "/standin/")
	})
	t.Logf("the fixtures: %+v", s)
	if *slow {
		const sexton = "github.com/sexton/sexton/"
		library := []string{sexton + "catacomb", sexton + "dependency", sexton + "retry", sexton + "retry/ledger", sexton + "watcher"}
		mutate := func(config packages.Config, patterns ...string) {
			p, err := load(config, append(patterns, library...)...)
			require.NoError(t, err)
			s.mutate(t, p, func(file string) bool {
				return strings.Contains(file, "/examples/") || strings.HasPrefix(filepath.Base(file), "example")
			})
		}
		mutate(packages.Config{Dir: "../.."}, "./examples/...")
		mutate(packages.Config{Dir: "../../examples/clustercache"}, "./...")
		mutate(packages.Config{Dir: "../../examples/operator"}, "./...")
		mutate(packages.Config{Dir: "../..", Tests: true}) // the library's Example functions
		t.Logf("with the examples: %+v", s)
	}
	assert.Greater(t, s.leaks, 30)
	assert.GreaterOrEqual(t, s.reported*10, s.leaks*9)
}

// A score counts what became of the mutants.
type score struct{ leaks, reported, harmless, doNotCompile int }

func (s *score) mutate(t *testing.T, p program, include func(file string) bool) {
	before := p.analyze(t)
	for _, m := range mutantsOf(p, include) {
		mutated, errs := p.edit(t, m.edit)
		// Anything else that is left unused would have been taken out with the registration.
		if slices.ContainsFunc(errs, func(e types.Error) bool { return e.Msg == "declared and not used: "+m.worker }) {
			s.doNotCompile++
			continue
		}
		require.False(t, slices.ContainsFunc(errs, func(e types.Error) bool { return !e.Soft }), "%s: %v", m.name, errs)
		if slices.Contains(implicitChildren, m.name) {
			s.harmless++
			continue
		}
		reports := mutated.analyze(t)
		for where := range before {
			delete(reports, where)
		}
		if s.leaks++; len(reports) > 0 {
			s.reported++
		}
		t.Logf("%d reports: %s", len(reports), m.name)
	}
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
				for _, m := range mutantsIn(pkg, fn) {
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

func mutantsIn(pkg *packages.Package, fn *ast.FuncDecl) (all []mutant) {
	info := pkg.TypesInfo
	replace := func(worker ast.Expr, n ast.Node, text string) {
		// Taking out a constructor's call would leave no worker to lose.
		if _, madeHere := worker.(*ast.CallExpr); !madeHere {
			text += strings.Repeat("\n", pkg.Fset.Position(n.End()).Line-pkg.Fset.Position(n.Pos()).Line)
			edit := analysis.TextEdit{Pos: n.Pos(), End: n.End(), NewText: []byte(text)}
			all = append(all, mutant{worker: types.ExprString(worker), edit: edit})
		}
	}
	isWorkerList := func(e ast.Expr) bool {
		list, ok := info.TypeOf(e).(*types.Slice)
		return ok && strings.HasSuffix(types.Unalias(list.Elem()).String(), "catacomb.Worker")
	}
	checks := make(map[ast.Expr]*ast.IfStmt) // by the call in "if err := call; ..."
	for n := range ast.Preorder(fn) {
		var listed []ast.Expr
		switch n := n.(type) {
		case *ast.IfStmt:
			if init, ok := n.Init.(*ast.AssignStmt); ok {
				checks[init.Rhs[0]] = n
			}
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
				if !strings.HasSuffix(callee.FullName(), "catacomb.Catacomb).Add") {
					break
				}
				// The check goes too: its return would be an easier loss to find.
				if check := checks[n]; check != nil {
					replace(n.Args[0], check, "")
				} else {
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
