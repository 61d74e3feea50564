// Lostworker reports workers that are made and then lost: not added to a
// catacomb, returned, stored, passed to a function or stopped.
//
// Usage:
//
//	lostworker [flags] packages
//	go vet -vettool="$(command -v lostworker)" packages
//
// With a tool directive in go.mod it also runs as "go tool lostworker".
//
// The flag -test=false leaves test files out, and -json prints reports as JSON.
// By itself it exits with status 3 if it reports anything, and with 1 if the
// packages do not load.
//
// See [github.com/sexton/sexton/catacomb/lostworker] for the check.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/sexton/sexton/catacomb/lostworker"
)

func main() { singlechecker.Main(lostworker.Analyzer) }
