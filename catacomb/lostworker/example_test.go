package lostworker_test

import (
	"fmt"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/lostcancel"

	"github.com/sexton/sexton/catacomb/lostworker"
)

// A project with a vet tool of its own adds the analyzer to the list that it
// gives to multichecker.Main or unitchecker.Main.
func Example() {
	analyzers := []*analysis.Analyzer{lostcancel.Analyzer, lostworker.Analyzer}
	if err := analysis.Validate(analyzers); err != nil {
		fmt.Println(err)
	}
	summary, _, _ := strings.Cut(lostworker.Analyzer.Doc, "\n")
	fmt.Printf("%s: %s\n", lostworker.Analyzer.Name, summary)
	// Output: lostworker: report workers that are made and then lost
}
