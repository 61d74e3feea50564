package instrument

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/names"
)

const unnamedNotice = "cannot read the types that this Go compiles, so some locks are named by line, " +
	"and checked one by one; to mend that, install lockcheck again with this Go"

// addSites adds a file that tells the program which lock each line takes.
func (c *compilation) addSites() (notice string, err error) {
	if !c.mentions("Lock(") && (!c.mentions("Once") || !c.mentions(".Do(")) {
		return "", nil
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range c.paths {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		file, err := parser.ParseFile(fset, absolute, c.sources[path], parser.SkipObjectResolution)
		if err != nil {
			return unnamedNotice, nil //nolint:nilerr // the compiler may know newer syntax, or else says what is wrong
		}
		files = append(files, file)
	}
	im, err := c.newImporter(fset)
	if err != nil {
		return "", err
	}
	sites, err := findSites(fset, files, c.flag("-p"), im)
	if err != nil || im.failure != nil {
		notice = unnamedNotice
	}
	if len(sites) == 0 {
		return notice, nil
	}
	path, err := c.write("lockcheck_sites.go", sitesFile(files[0].Name.Name, sites))
	// First, so that it is initialised before a variable that takes a lock.
	c.paths = slices.Insert(c.paths, 0, path)
	return notice, err
}

func (c *compilation) mentions(text string) bool {
	return slices.ContainsFunc(c.paths, func(path string) bool { return bytes.Contains(c.sources[path], []byte(text)) })
}

// findSites survives the code of a newer Go, on which go/types may panic.
func findSites(fset *token.FileSet, files []*ast.File, pkg string, im *importer) (_ []names.Site, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	return names.Find(fset, files, pkg, im), nil
}

// sitesFile returns the file for sorted sites. Each call claims to lie in the
// source file that it describes, so the program knows that file by the name that
// its stacks have, whatever -trimpath and -cover do.
func sitesFile(pkg string, sites []names.Site) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "package %s\n\nimport _ \"unsafe\"\n\n", pkg)
	b.WriteString("//go:linkname _lockcheckRegister runtime.lockcheckRegister\nfunc _lockcheckRegister(string) bool\n")
	for len(sites) > 0 {
		var lines strings.Builder
		file := sites[0].File
		for ; len(sites) > 0 && sites[0].File == file; sites = sites[1:] {
			lines.WriteString(encodeSite(sites[0]))
		}
		fmt.Fprintf(&b, "\n//line %s:1\nvar _ = _lockcheckRegister(%q)\n", file, lines.String())
	}
	return b.Bytes()
}

// encodeSite returns the line that _std/sync/names.go reads.
func encodeSite(s names.Site) string {
	line := fmt.Sprintf("\n%d %v", s.Line, s.Name)
	switch pkg := s.Name.Package; {
	case pkg == nil:
		return line
	case pkg.Name() == "main": // under go test too, so that one line ignores a report in both
		return line + " main." + s.Name.Path
	default:
		return line + " " + pkg.Path() + "." + s.Name.Path
	}
}
