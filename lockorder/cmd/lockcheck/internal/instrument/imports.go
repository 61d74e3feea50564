package instrument

import (
	"fmt"
	goimporter "go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
)

// An importer reads the packages that the compiler will import. It may fail on those
// of a newer release than the one that built lockcheck.
type importer struct {
	gc       types.Importer
	renamed  map[string]string // vendored packages, and the variants of tests
	archives map[string]string
	failure  error // the first
}

func (c *compilation) newImporter(fset *token.FileSet) (*importer, error) {
	config, err := os.ReadFile(c.flag("-importcfg"))
	im := &importer{renamed: map[string]string{}, archives: map[string]string{}}
	im.gc = goimporter.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(im.archives[path]) })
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
	if path != "unsafe" && im.archives[path] == "" {
		return nil, fmt.Errorf("no archive of %s", path) // the compiler will say so
	}
	defer func() {
		if p := recover(); p != nil { // as the decoder does on a format too new for it
			err = fmt.Errorf("%v", p)
		}
		if im.failure == nil {
			im.failure = err
		}
	}()
	return im.gc.Import(path)
}
