package lockcheck

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
)

// Source holds the files that LogicFiles names, for the lockcheck command.
//
//go:embed *.go graph/*.go hook/*.go
var Source embed.FS

// LogicFiles returns the paths of the logic's files in Source.
func LogicFiles() []string {
	top, _ := fs.Glob(Source, "*.go") // only a bad pattern is an error
	below, _ := fs.Glob(Source, "*/*.go")
	return slices.DeleteFunc(append(top, below...), func(name string) bool {
		return strings.HasPrefix(name, "host") || strings.HasSuffix(name, "doc.go") || strings.HasSuffix(name, "_test.go")
	})
}
