package lostworker_test

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/sexton/sexton/catacomb/lostworker"
)

// A program is a set of packages that is loaded once, and then edited and analysed
// many times in memory. Their other dependencies have types but no facts.
type program struct {
	fset *token.FileSet
	pkgs []*packages.Package // each after its imports
}

func load(config packages.Config, patterns ...string) (program, error) {
	config.Mode, config.Fset = packages.LoadSyntax, token.NewFileSet()
	roots, err := packages.Load(&config, patterns...)
	p := program{fset: config.Fset}
	for pkg := range packages.Postorder(roots) {
		if slices.Contains(roots, pkg) {
			p.pkgs = append(p.pkgs, pkg)
		}
	}
	for _, pkg := range p.pkgs {
		for _, e := range pkg.Errors {
			err = errors.Join(err, e)
		}
		for path, imported := range pkg.Imports {
			if !slices.Contains(roots, imported) {
				delete(pkg.Imports, path)
			}
		}
	}
	return p, err
}

var loadFixtures = sync.OnceValues(func() (program, error) {
	dir := analysistest.TestData()
	return load(packages.Config{Dir: dir + "/src", Env: append(os.Environ(), "GOPATH="+dir, "GO111MODULE=off", "GOWORK=off")}, "./...")
})

// edit returns the packages that an edit affects, as they are after it, and their type errors.
func (p program) edit(t *testing.T, edit analysis.TextEdit) (after program, errs []types.Error) {
	lines := p.fset.File(edit.Pos)
	source, err := os.ReadFile(lines.Name())
	require.NoError(t, err)
	source = slices.Concat(source[:lines.Offset(edit.Pos)], edit.NewText, source[lines.Offset(edit.End):])
	edited, err := parser.ParseFile(p.fset, lines.Name(), source, parser.ParseComments)
	require.NoError(t, err)

	after.fset = p.fset
	replaced := make(map[*packages.Package]*packages.Package)
	for _, old := range p.pkgs {
		pkg, affected := *old, false
		pkg.Syntax, pkg.Imports = slices.Clone(old.Syntax), make(map[string]*packages.Package)
		for i, file := range pkg.Syntax {
			if p.fset.File(file.FileStart) == lines {
				pkg.Syntax[i], affected = edited, true
			}
		}
		for path, imported := range old.Imports {
			if replaced[imported] != nil {
				imported, affected = replaced[imported], true
			}
			pkg.Imports[path] = imported
		}
		if affected {
			errs = append(errs, typeCheck(&pkg)...)
			replaced[old], after.pkgs = &pkg, append(after.pkgs, &pkg)
		}
	}
	return after, errs
}

// An importer has packages by path.
type importer map[string]*types.Package

func (i importer) Import(path string) (*types.Package, error) { return i[path], nil }

// typeCheck gives pkg the types of its syntax.
func typeCheck(pkg *packages.Package) (errs []types.Error) {
	imports := make(importer)
	for _, imported := range pkg.Types.Imports() {
		imports[imported.Path()] = imported
	}
	for path, imported := range pkg.Imports {
		imports[path] = imported.Types
	}
	config := types.Config{Importer: imports, Error: func(err error) {
		e, _ := errors.AsType[types.Error](err)
		errs = append(errs, e)
	}}
	pkg.TypesInfo = &types.Info{
		Types:        make(map[ast.Expr]types.TypeAndValue),
		Defs:         make(map[*ast.Ident]types.Object),
		Uses:         make(map[*ast.Ident]types.Object),
		Implicits:    make(map[ast.Node]types.Object),
		Instances:    make(map[*ast.Ident]types.Instance),
		Scopes:       make(map[ast.Node]*types.Scope),
		Selections:   make(map[*ast.SelectorExpr]*types.Selection),
		FileVersions: make(map[*ast.File]string),
	}
	pkg.Types, _ = config.Check(pkg.PkgPath, pkg.Fset, pkg.Syntax, pkg.TypesInfo)
	return errs
}

// analyze returns the diagnostics, by where they are.
func (p program) analyze(t testing.TB) map[string]analysis.Diagnostic {
	graph, err := checker.Analyze([]*analysis.Analyzer{lostworker.Analyzer}, p.pkgs, &checker.Options{Sequential: true})
	require.NoError(t, err)
	all := make(map[string]analysis.Diagnostic)
	for _, action := range graph.Roots {
		require.NoError(t, action.Err)
		for _, d := range action.Diagnostics {
			all[p.where(d.Pos)] = d
		}
	}
	return all
}

func (p program) where(pos token.Pos) string {
	position := p.fset.PositionFor(pos, false)
	return fmt.Sprintf("%s:%d", position.Filename, position.Line)
}
