package instrument

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sexton/sexton/internal/lockcheck"
)

const checkerPath = module + "/internal/lockcheck"

// A flattener turns the checker's packages into files of package sync. Names at
// package level get a prefix, since they would collide with sync's and with each
// other. Nothing else changes, so lines keep their numbers.
type flattener struct {
	fset    *token.FileSet
	sources map[string]map[string][]byte // by import path, then by file

	packages map[string]*types.Package
	output   map[string][]byte
}

// flattenChecker returns the checker and its host, as files of package sync.
func flattenChecker() (map[string][]byte, error) {
	sources := map[string]map[string][]byte{checkerPath: {}}
	for name, data := range embedded("sync") {
		sources[checkerPath]["host_"+name] = data
	}
	for _, name := range lockcheck.LogicFiles() {
		data, err := fs.ReadFile(lockcheck.Source, name)
		if err != nil {
			return nil, err
		}
		pkg := path.Join(checkerPath, path.Dir(name))
		if sources[pkg] == nil {
			sources[pkg] = map[string][]byte{}
		}
		sources[pkg][path.Base(name)] = data
	}
	return flatten(sources)
}

func flatten(sources map[string]map[string][]byte) (map[string][]byte, error) {
	f := &flattener{token.NewFileSet(), sources, map[string]*types.Package{}, map[string][]byte{}}
	for pkg := range sources {
		if _, err := f.Import(pkg); err != nil {
			return nil, err
		}
	}
	return f.output, nil
}

// Import returns a package, which it flattens if it is one of the checker's.
func (f *flattener) Import(pkg string) (*types.Package, error) {
	if f.sources[pkg] == nil {
		return f.importStd(pkg)
	}
	if f.packages[pkg] != nil {
		return f.packages[pkg], nil
	}
	var files []*ast.File
	fileNames := slices.Sorted(maps.Keys(f.sources[pkg]))
	for _, name := range fileNames {
		file, err := parser.ParseFile(f.fset, name, f.sources[pkg][name], parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	// What the standard library declares is an error here, and is left as it is.
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: f, Error: func(error) {}}
	f.packages[pkg], _ = config.Check(pkg, f.fset, files, info)
	for i, name := range fileNames {
		f.output[strings.TrimPrefix(prefixOf(pkg), prefix)+name] = f.rewrite(files[i], f.sources[pkg][name], info)
	}
	return f.packages[pkg], nil
}

// atomicStub has the one generic type that the checker imports. Without it, the
// names in that type's arguments would not be resolved.
const atomicStub = "package atomic; type Pointer[T any] struct{}; func (*Pointer[T]) Load() *T"

// importStd reads nothing that the compiler wrote, as a newer Go's may be unreadable.
func (f *flattener) importStd(pkg string) (*types.Package, error) {
	switch pkg {
	case "unsafe":
		return types.Unsafe, nil
	case "sync/atomic":
		file, err := parser.ParseFile(f.fset, pkg, atomicStub, 0)
		if err != nil {
			return nil, err
		}
		return new(types.Config).Check(pkg, f.fset, []*ast.File{file}, nil)
	}
	return nil, errors.ErrUnsupported
}

// prefixOf returns "lockcheck_" for the checker, and "lockcheck_graph_" for its
// package graph.
func prefixOf(pkg string) string {
	if pkg == checkerPath {
		return prefix
	}
	return prefix + path.Base(pkg) + "_"
}

func (f *flattener) rewrite(file *ast.File, source []byte, info *types.Info) []byte {
	var out []byte
	copied := 0
	replace := func(from, to token.Pos, text string) {
		out = append(append(out, source[copied:from-file.FileStart]...), text...)
		copied = int(to - file.FileStart)
	}
	replace(file.Name.Pos(), file.Name.End(), "sync")
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.ImportSpec:
			if pkg, _ := strconv.Unquote(n.Path.Value); f.sources[pkg] != nil {
				replace(n.Pos(), n.End(), `_ "unsafe"`)
			}
			return false
		case *ast.SelectorExpr:
			if x, ok := n.X.(*ast.Ident); ok {
				if pkg, ok := info.Uses[x].(*types.PkgName); ok && f.sources[pkg.Imported().Path()] != nil {
					replace(n.Pos(), n.Sel.Pos(), "")
				}
			}
		case *ast.Ident:
			if pkg := f.declarerOf(info.ObjectOf(n)); pkg != "" {
				replace(n.Pos(), n.Pos(), prefixOf(pkg))
			}
		}
		return true
	})
	return append(out, source[copied:]...)
}

// declarerOf returns the package whose prefix an object takes, or "" for none.
// Names that start with Lockcheck are kept, for other packages to call.
func (f *flattener) declarerOf(object types.Object) string {
	if v, ok := object.(*types.Var); ok && v.Embedded() { // named for its type
		t := v.Type()
		if pointer, ok := t.(*types.Pointer); ok {
			t = pointer.Elem()
		}
		if named, ok := t.(interface{ Obj() *types.TypeName }); ok {
			object = named.Obj()
		}
	}
	if object == nil || object.Pkg() == nil || f.sources[object.Pkg().Path()] == nil ||
		object.Pkg().Scope().Lookup(object.Name()) != object || strings.HasPrefix(object.Name(), "Lockcheck") {
		return ""
	}
	return object.Pkg().Path()
}
