package lostworker_test

import (
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/sexton/sexton/catacomb/lostworker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The cases import stand-ins and not the standard library, which analysistest
// would load from source.
func TestReportsLostWorkersAndNothingElse(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), lostworker.Analyzer,
		"handing", "paths", "getters", "starting", "inert", "incidents/...", "program", "tests", "directive")
}
