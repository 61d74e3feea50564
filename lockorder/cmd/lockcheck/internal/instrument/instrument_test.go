package instrument

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/names"
)

func TestAnchorMustMatchItsCount(t *testing.T) {
	files := map[string][]byte{"a.go": []byte("f(); g()"), "b.go": []byte("g()"), "c.go": []byte("h()")}
	changed, err := applyEdits([]edit{before("f()", "x()"), after("g()", "y()").times(2)}, files)
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"a.go": []byte("x(); f(); g(); y()"), "b.go": []byte("g(); y()")}, changed)

	_, err = applyEdits([]edit{after("g()", "y()")}, files)
	assert.EqualError(t, err, `"g()" occurs 2 times, not 1`)
	_, err = applyEdits([]edit{after("gone()", "y()")}, files)
	assert.Error(t, err)
}

func TestEditsFitThisGoAndAddNoLines(t *testing.T) {
	for path := range edits {
		pkg, err := build.Import(path, "", 0)
		require.NoError(t, err)
		files := map[string][]byte{}
		for _, name := range pkg.GoFiles {
			files[name], err = os.ReadFile(filepath.Join(pkg.Dir, name))
			require.NoError(t, err)
		}
		changed, err := applyEdits(editsOf(path, releaseOf(runtime.Version())), files)
		require.NoError(t, err)
		for name, source := range changed {
			assert.Equal(t, bytes.Count(files[name], []byte("\n")), bytes.Count(source, []byte("\n")), name)
		}
	}
}

func TestReleases(t *testing.T) {
	for _, version := range []string{"go1.26.0", "go1.27rc1", "go1.27.3 X:nogreenteagc", "go1.26.8-X:jsonv2"} {
		assert.NoError(t, CheckRelease(version))
	}
	for _, version := range []string{"go1.25.9", "go1.28.0", "devel go1.28-0123abc", ""} {
		assert.ErrorContains(t, CheckRelease(version), "go1.26 and go1.27")
	}
}

// A file that Hash does not cover could change a build and leave its cache entry.
func TestHashCoversTheSource(t *testing.T) {
	for dir, embedded := range map[string]fs.FS{".": source, "../names": names.Source} {
		files, err := fs.Glob(os.DirFS(dir), "*.go")
		require.NoError(t, err)
		for _, name := range files {
			if !isTest(name) && name != "settings.go" { // that is the linker's
				_, err := fs.Stat(embedded, name)
				assert.NoError(t, err)
			}
		}
	}
}

func TestFlattenPrefixesPackageLevelNamesOnly(t *testing.T) {
	files, err := flatten(map[string]map[string][]byte{
		checkerPath + "/graph": {"g.go": []byte("package graph\ntype Edge struct{ node int }\ntype node[T any] struct{}")},
		checkerPath: {"a.go": []byte(`package lockcheck
import "` + checkerPath + `/graph"
type node struct{ *graph.Edge; node *node }
func init() { node := node{Edge: nil, node: nil}; _ = node.Edge.node }
func (m *Mutex) Lock() { LockcheckKept(); _ = new(node) }
func LockcheckKept() {}`)},
	})
	require.NoError(t, err)
	assert.Equal(t, "package sync\ntype lockcheck_graph_Edge struct{ node int }\ntype lockcheck_graph_node[T any] struct{}", string(files["graph_g.go"]))
	assert.Equal(t, `package sync
import _ "unsafe"
type lockcheck_node struct{ *lockcheck_graph_Edge; node *lockcheck_node }
func init() { node := lockcheck_node{lockcheck_graph_Edge: nil, node: nil}; _ = node.lockcheck_graph_Edge.node }
func (m *Mutex) Lock() { LockcheckKept(); _ = new(lockcheck_node) }
func LockcheckKept() {}`, string(files["a.go"]))
}

func TestUnreadableTypesFallBackToLines(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	const future = "!<arch>\n__.PKGDEF       0           0     0     644     47        `\ngo object linux amd64 go1.99\n\n$$B\nu\xff\xff\xff\x7f\x00\x00\x00\x00\n$$\n"
	for name, text := range map[string]string{
		"p.go":      "package p\nimport \"sync\"\nvar mu sync.Mutex\nfunc f() { mu.Lock() }\n",
		"sync.a":    future,
		"importcfg": "packagefile sync=" + path("sync.a") + "\n",
	} {
		require.NoError(t, os.WriteFile(path(name), []byte(text), 0o600))
	}
	args := []string{"-o", path("p.a"), "-p", "p", "-importcfg", path("importcfg"), path("p.go")}
	got, notice, err := Compile(args)
	require.NoError(t, err)
	assert.Equal(t, args, got)
	assert.Contains(t, notice, "install lockcheck again")
}

// The library's Lock starts with a try, which _std/sync/names.go must take for a
// request. It knows those functions by name.
func TestLibraryLocksAreKnownByName(t *testing.T) {
	known := string(embedded("sync")["names.go"])
	blocking := 0
	for _, name := range lockcheck.LogicFiles() {
		data, err := lockcheck.Source.ReadFile(name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, data, 0)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if !ok {
				continue
			}
			body := string(data[f.Body.Pos()-file.FileStart : f.Body.End()-file.FileStart])
			if !strings.Contains(body, ".TryLock()") && !strings.Contains(body, ".TryRLock()") {
				continue
			}
			blocks := !strings.HasPrefix(strings.ToLower(f.Name.Name), "try")
			assert.Equal(t, blocks, strings.Contains(known, `"`+f.Name.Name+`"`), f.Name.Name)
			if blocks {
				blocking++
			}
		}
	}
	assert.Equal(t, 6, blocking)
}
