// Package instrument changes what the compiler is given, so that every mutex of
// a program is checked.
//
// Three packages of the standard library are compiled from edited copies, with
// the files of _std added:
//
//   - runtime finds a mutex's state by its address, and runs the watchdog.
//   - sync gets the checker, from the source of internal/lockcheck, and the files
//     that stand in for that package's host. Being in sync, it needs no linking,
//     is ready before any lock is taken, and can import next to nothing.
//   - testing fails the test that made a report.
//
// Every other package that takes a lock gets one file, with the locks' names.
// All of it is written to the go command's folder for the package's objects.
package instrument

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lockcheck"
	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/names"
)

// source is all of this package that decides what is compiled.
//
//go:embed _std instrument.go edits.go flatten.go imports.go sexton.go sites.go
var source embed.FS

const (
	module = "github.com/sexton/sexton"

	// prefix starts the name of everything that the checker adds to package sync.
	prefix = "lockcheck_"

	rebuildNotice = "compiling the standard library and every dependency with checks; later builds use the cache"
)

// CheckRelease returns an error unless the edits fit a version of Go.
func CheckRelease(goVersion string) error {
	if tinyAllocators[releaseOf(goVersion)] != 0 {
		return nil
	}
	return fmt.Errorf("Go release %q is not supported: this lockcheck knows %s; install the latest, or set GOTOOLCHAIN", //nolint:staticcheck // Go is a name
		goVersion, strings.Join(slices.Sorted(maps.Keys(tinyAllocators)), " and "))
}

func releaseOf(goVersion string) string {
	goVersion, _, _ = strings.Cut(goVersion, " ")
	return version.Lang(goVersion)
}

// Hash returns a hash of all that decides what Compile does.
func Hash() [sha256.Size]byte {
	h := sha256.New()
	add := func(files fs.FS, name string) {
		data, _ := fs.ReadFile(files, name) // a folder has none
		fmt.Fprintf(h, "%s %d\n%s", name, len(data), data)
	}
	for _, files := range []fs.FS{source, names.Source} {
		_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
			add(files, name)
			return nil
		})
	}
	for _, name := range lockcheck.LogicFiles() {
		add(lockcheck.Source, name)
	}
	fmt.Fprint(h, releaseOf(runtime.Version())) // that of go/types
	return [sha256.Size]byte(h.Sum(nil))
}

// A compilation is one run of the compiler.
type compilation struct {
	flags []string
	paths []string // of the source files, in order

	sources map[string][]byte // by path
}

// Compile takes the compiler's arguments and returns those to run it with, and
// perhaps a line for the user.
func Compile(args []string) (_ []string, notice string, err error) {
	first := len(args)
	for first > 0 && strings.HasSuffix(args[first-1], ".go") {
		first--
	}
	c := &compilation{flags: args[:first], paths: slices.Clone(args[first:]), sources: map[string][]byte{}}
	for _, path := range c.paths {
		if c.sources[path], err = os.ReadFile(path); err != nil {
			return nil, "", err
		}
	}
	pkg := c.flag("-p")
	std := slices.Contains(c.flags, "-std")
	if std && pkg == "runtime" {
		notice = rebuildNotice
	}
	if !std || pkg != "runtime" && pkg != "sync" {
		if notice, err = c.addSites(); err != nil {
			return nil, "", err
		}
	}
	switch {
	case std && edits[pkg] != nil:
		err = c.patch(pkg)
	case pkg == module+"/lockorder":
		err = c.joinLockorder()
	case pkg == module+"/internal/lifecycle":
		err = c.joinCatacombs()
	}
	return slices.Concat(c.flags, c.paths), notice, err
}

func isTest(path string) bool { return strings.HasSuffix(path, "_test.go") }

// flag returns the value of one of the flags that the go command always sets.
func (c *compilation) flag(name string) string {
	if i := slices.Index(c.flags, name); i >= 0 && i+1 < len(c.flags) {
		return c.flags[i+1]
	}
	return ""
}

// write makes a file beside the compiler's output, and returns its path.
func (c *compilation) write(name string, source []byte) (string, error) {
	path := filepath.Join(filepath.Dir(c.flag("-o")), name)
	return path, os.WriteFile(path, source, 0o600)
}

// add gives the compiler more files.
func (c *compilation) add(files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path, err := c.write("lockcheck_"+name, files[name])
		if err != nil {
			return err
		}
		c.paths = append(c.paths, path)
	}
	return nil
}

// replace gives the compiler edited copies of files, which keep their positions.
func (c *compilation) replace(changed map[string][]byte) error {
	for i, path := range c.paths {
		if edited, ok := changed[path]; ok {
			original, err := filepath.Abs(path)
			if err != nil {
				return err
			}
			edited = append([]byte("//line "+original+":1:1\n"), edited...)
			if c.paths[i], err = c.write("edited_"+filepath.Base(path), edited); err != nil {
				return err
			}
		}
	}
	return nil
}

// embedded returns the files of a folder of _std, by name.
func embedded(pkg string) map[string][]byte {
	files := map[string][]byte{}
	paths, _ := fs.Glob(source, "_std/"+pkg+"/*.go")
	for _, p := range paths {
		files[path.Base(p)], _ = source.ReadFile(p)
	}
	return files
}

// patch edits a package of the standard library, and adds its files.
func (c *compilation) patch(pkg string) error {
	goVersion := c.flag("-goversion")
	if err := CheckRelease(goVersion); err != nil {
		return err
	}
	sources := maps.Clone(c.sources)
	maps.DeleteFunc(sources, func(path string, _ []byte) bool { return isTest(path) })
	changed, err := applyEdits(editsOf(pkg, releaseOf(goVersion)), sources)
	if err != nil {
		return fmt.Errorf("package %s of %s is not as this lockcheck expects, so install the latest: %w", pkg, goVersion, err)
	}
	if err := c.replace(changed); err != nil {
		return err
	}
	if pkg != "sync" {
		return c.add(embedded(pkg))
	}
	// The pointer checks of -race would refuse the table's tagged pointers.
	c.flags = append(slices.Clip(c.flags), "-d=checkptr=0")
	files, err := flattenChecker()
	if err != nil {
		return fmt.Errorf("adding the checker to package sync: %w", err)
	}
	return c.add(files)
}
