package lockcheck

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, name string) *ast.File {
	t.Helper()
	src, err := Source.ReadFile(name)
	require.NoError(t, err)
	require.NotContains(t, string(src), "//go:build", name)
	file, err := parser.ParseFile(token.NewFileSet(), name, src, 0)
	require.NoError(t, err)
	return file
}

// declared returns a file's top-level names.
func declared(file *ast.File) []string {
	return slices.Collect(maps.Keys(file.Scope.Objects))
}

func TestLogicCanBeCompiledIntoPackageSync(t *testing.T) {
	allowed := []string{"runtime", "sync/atomic", checkerPath + "/graph", checkerPath + "/hook"}
	require.Subset(t, LogicFiles(), []string{"mutex.go", "graph/graph.go", "hook/hook.go"})
	where := map[string]string{}
	for _, name := range LogicFiles() {
		file := parse(t, name)
		for _, spec := range file.Imports {
			assert.Contains(t, allowed, strings.Trim(spec.Path.Value, `"`), name)
		}
		for _, id := range declared(file) {
			assert.Empty(t, where[id], "%s declares %s again", name, id)
			where[id] = name
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok {
				assert.NotEqual(t, "init", f.Name.Name, name)
			} else if d := decl.(*ast.GenDecl); d.Tok == token.VAR {
				ast.Inspect(d, func(n ast.Node) bool {
					_, call := n.(*ast.CallExpr)
					return assert.False(t, call, "%s has an initialiser that runs", name)
				})
			}
		}
	}
}

// Whatever is added to this list must be added to the command's host too.
func TestLogicNeedsOnlyTheseFromItsHost(t *testing.T) {
	entries, err := Source.ReadDir(".")
	require.NoError(t, err)
	var offered, used []string
	for _, e := range entries {
		if name := e.Name(); strings.HasPrefix(name, "host") && !strings.HasSuffix(name, "_test.go") {
			offered = append(offered, declared(parse(t, name))...)
		}
	}
	for _, name := range LogicFiles() {
		for _, id := range parse(t, name).Unresolved {
			if path.Dir(name) == "." && slices.Contains(offered, id.Name) {
				used = append(used, id.Name)
			}
		}
	}
	assert.ElementsMatch(t, strings.Fields(`
		RealMutex RealRWMutex mutex raceDisable raceEnable addressOf
		hostGoroutine enter enterFrom here hereOnly recordOf allGoroutines
		callers sharedDump markLeaked isCheckerFrame isHandlerFrame
		ClassTag nameLock hostName workerName
		waitTimer longWaitLimit now formatDuration formatTime
		Scope scopeOf scopeOfID logOrderLimit
		inferHandoffs fastPathInfersHandoffs hangLimit`), distinct(used))
}

func TestNamesMatchedInStacksAreThoseOfTheFunctions(t *testing.T) {
	name := func(f any) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() + "()" }
	assert.True(t, Trace(name((*goroutine).beginAcquire)).calls(beginAcquireName))
	assert.True(t, Trace("\n"+name((*RealRWMutex).Unlock)).calls("\nsync.(*RWMutex).Unlock"))
	assert.True(t, isHandlerFrame(name((*Scope).deliver)))
	assert.True(t, isCheckerFrame(name((*State).Lock)))
	assert.False(t, isCheckerFrame(name(testing.Short)))
}
