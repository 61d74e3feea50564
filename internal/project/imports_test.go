package project_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

const (
	module = "github.com/sexton/sexton"
	root   = "../.."
)

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	out, err := cmd.Output()
	return string(out), err
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(data)
}

var listing = sync.OnceValues(func() (string, error) {
	return goCommand("list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...")
})

// packages gives what each package of the module imports, directly and in all.
// The module's own packages are named by their folders.
func packages(t *testing.T) (imports, deps map[string][]string) {
	t.Helper()
	out, err := listing()
	require.NoError(t, err)
	imports, deps = make(map[string][]string), make(map[string][]string)
	for line := range strings.Lines(strings.ReplaceAll(out, module+"/", "./")) {
		parts := strings.Split(line, ";")
		imports[parts[0]], deps[parts[0]] = strings.Fields(parts[1]), strings.Fields(parts[2])
	}
	return imports, deps
}

func TestCorePackagesImportOnlyWhatIsBelowThem(t *testing.T) {
	outside := []string{"gopkg.in/tomb.v2", "golang.org/x/sync/", "github.com/petermattis/goid"}
	_, deps := packages(t)
	for pkg, below := range map[string][]string{
		"./lockorder":    nil,
		"./catacomb":     nil,
		"./retry":        {"./catacomb"},
		"./watcher":      {"./catacomb", "./retry"},
		"./dependency":   {"./catacomb", "./retry"},
		"./retry/ledger": {"./catacomb", "./retry"},
	} {
		require.NotEmpty(t, deps[pkg])
		for _, dep := range deps[pkg] {
			host, _, _ := strings.Cut(dep, "/")
			allowed := !strings.Contains(host, ".") && dep != "testing" ||
				strings.HasPrefix(dep, "./internal/") || strings.HasPrefix(dep, pkg+"/internal/") || slices.Contains(below, dep) ||
				slices.ContainsFunc(outside, func(prefix string) bool { return strings.HasPrefix(dep, prefix) })
			assert.True(t, allowed, "%s compiles in %s", pkg, dep)
		}
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	imports, _ := packages(t)
	require.Contains(t, imports, "./examples/provisioner")
	for pkg, list := range imports {
		for _, dep := range list {
			assert.False(t, strings.HasPrefix(pkg, "./examples/") && strings.HasPrefix(dep, "./internal/"), "%s imports %s", pkg, dep)
		}
	}
}

func TestUnsafeStaysInOnePackage(t *testing.T) {
	imports, _ := packages(t)
	for pkg, list := range imports {
		if pkg != "./internal/lockcheck/goruntime" {
			assert.NotContains(t, list, "unsafe", pkg)
		}
	}
}

func TestModuleRequiresNothingHeavyAndReplacesNothing(t *testing.T) {
	text := read(t, "go.mod")
	for _, word := range []string{
		"replace", "k8s.io", "go.etcd.io/etcd", "prometheus",
		"suture", "sourcegraph/conc", "cenkalti", "go-deadlock", "juju",
	} {
		assert.NotContains(t, text, word)
	}
}
