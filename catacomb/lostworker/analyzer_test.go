package lostworker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/sexton/sexton/catacomb/lostworker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The cases import stand-ins and not the standard library, which analysistest
// would load from source.
func TestReportsLostWorkersAndNothingElse(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), lostworker.Analyzer,
		"handing", "paths", "getters", "starting", "inert", "incidents/...", "program", "tests", "directive",
		"foreign/...", "implicit", "lifetimes", "nofixes")
}

func TestGivesUpQuietlyWhenPathsAreTooMany(t *testing.T) {
	var flags, tests strings.Builder
	for i := range 40 {
		fmt.Fprintf(&flags, "b%d bool, ", i)
		fmt.Fprintf(&tests, "if b%d { maybe(0) }\n", i)
	}
	source := fmt.Sprintf("%sfunc f(%s) {\nw := newW()\n%s%[3]s<-w.Changes()\n}\n", prelude, &flags, &tests)
	dir, cleanup, err := analysistest.WriteFiles(map[string]string{"random/many.go": source})
	require.NoError(t, err)
	defer cleanup()
	analysistest.Run(t, dir, lostworker.Analyzer, "random")
}
