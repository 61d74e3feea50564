package instrument

import (
	"fmt"
	"go/token"
	"go/types"
	"os"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
)

// An importer reads the packages that the compiler will import.
//
// Why not go/importer? It reads only what the release that built lockcheck
// writes, and a module often asks for a newer toolchain than that.
type importer struct {
	fset     *token.FileSet
	renamed  map[string]string // vendored packages, and the variants of tests
	archives map[string]string
	packages map[string]*types.Package
	failure  error // the first
}

func (c *compilation) newImporter(fset *token.FileSet) (*importer, error) {
	config, err := os.ReadFile(c.flag("-importcfg"))
	im := &importer{fset, map[string]string{}, map[string]string{}, map[string]*types.Package{"unsafe": types.Unsafe}, nil}
	for line := range strings.Lines(string(config)) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, value, _ := strings.Cut(rest, "=")
		switch verb {
		case "importmap":
			im.renamed[key] = value
		case "packagefile":
			im.archives[key] = value
		}
	}
	return im, err
}

func (im *importer) Import(path string) (pkg *types.Package, err error) {
	if renamed, ok := im.renamed[path]; ok {
		path = renamed
	}
	if pkg := im.packages[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	archive, err := os.Open(im.archives[path])
	if err != nil {
		return nil, err // the compiler will say so
	}
	defer archive.Close()
	defer func() {
		if p := recover(); p != nil { // as the decoder does on a format too new for it
			err = fmt.Errorf("%v", p)
		}
		if im.failure == nil {
			im.failure = err
		}
	}()
	data, err := gcexportdata.NewReader(archive) //nolint:staticcheck // the releases that lockcheck knows write archives
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(data, im.fset, im.packages, path)
}
