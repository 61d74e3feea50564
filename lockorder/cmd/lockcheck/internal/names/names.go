// Package names finds where a package takes locks, and what declares each.
package names

import (
	"cmp"
	"embed"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// Source is the package's own code, which decides what is compiled.
//
//go:embed names.go finder.go
var Source embed.FS

// A Name says what declares a lock.
type Name struct {
	Package *types.Package
	Path    string // within the package, such as "clusterCache.lock"

	// Class says that the name is of a struct field, whose locks all share what
	// is learned about their order.
	Class bool

	// Provisional says that the lock was reached through a pointer or an
	// interface, so another site may know it by a better name.
	Provisional bool
}

// String returns what kind of name n is, then the name: "class p.T.mu", or
// "instance? p.f.locker" for a provisional one. The zero Name is "wrapper".
func (n Name) String() string {
	if n.Package == nil {
		return "wrapper"
	}
	kind := "instance"
	if n.Class {
		kind = "class"
	}
	if n.Provisional {
		kind += "?"
	}
	return kind + " " + n.Package.Name() + "." + n.Path
}

// A Site is a line that takes a lock.
type Site struct {
	File string
	Line int

	// Name is zero in a method of a type that wraps a mutex. The lock is then
	// named by the site that calls the method.
	Name Name
}

// Find returns the sites in the files of a package, sorted. It leaves out a line
// that takes locks of two names, as a program knows only the line that it is at.
// It goes on past errors, which the compiler will report, and changes the files.
func Find(fset *token.FileSet, files []*ast.File, path string, importer types.Importer) []Site {
	dropOtherBodies(files)
	f := finder{
		info: &types.Info{
			Types:      map[ast.Expr]types.TypeAndValue{},
			Defs:       map[*ast.Ident]types.Object{},
			Uses:       map[*ast.Ident]types.Object{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
		},
		values: map[types.Object]ast.Expr{},
	}
	config := types.Config{Importer: importer, Error: func(error) {}}
	_, _ = config.Check(path, fset, files, f.info)

	var sites []Site
	for _, file := range files {
		for _, decl := range file.Decls {
			f.function, _ = decl.(*ast.FuncDecl)
			for node := range ast.Preorder(decl) {
				f.noteValues(node)
				if method := lockMethod(node); method != nil {
					if name, ok := f.nameOfCall(method); ok {
						at := fset.Position(node.(*ast.CallExpr).Lparen)
						sites = append(sites, Site{at.Filename, at.Line, name})
					}
				}
			}
		}
	}
	return unambiguous(sites)
}

func takesLock(method string) bool {
	return method == "Lock" || method == "RLock" || method == "TryLock" || method == "TryRLock"
}

// lockMethod returns the method that a node calls, if by its looks that takes a
// lock. Once.Do does.
func lockMethod(node ast.Node) *ast.SelectorExpr {
	if call, ok := node.(*ast.CallExpr); ok {
		method, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
		if ok && (takesLock(method.Sel.Name) && len(call.Args) == 0 || method.Sel.Name == "Do" && len(call.Args) == 1) {
			return method
		}
	}
	return nil
}

// dropOtherBodies spares the type checker the functions that take no lock.
func dropOtherBodies(files []*ast.File) {
	for _, file := range files {
	decls:
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
				for node := range ast.Preorder(f.Body) {
					if lockMethod(node) != nil {
						continue decls
					}
				}
				f.Body = nil
			}
		}
	}
}

func unambiguous(sites []Site) []Site {
	byLine := func(a, b Site) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) }
	slices.SortFunc(sites, byLine)
	sites = slices.Compact(sites)
	var kept []Site
	for i, s := range sites {
		if (i == 0 || byLine(sites[i-1], s) != 0) && (i == len(sites)-1 || byLine(s, sites[i+1]) != 0) {
			kept = append(kept, s)
		}
	}
	return kept
}
