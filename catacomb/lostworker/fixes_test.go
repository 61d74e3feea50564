package lostworker_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/sexton/sexton/catacomb/lostworker"
)

func TestSuggestsTheFixesInTheGoldenFiles(t *testing.T) {
	analysistest.RunWithSuggestedFixes(t, analysistest.TestData(), lostworker.Analyzer, "fixes")
}

// With -real it tries the fixes of all the fixtures.
func TestEveryFixCompilesAndMendsItsReport(t *testing.T) {
	p, err := loadFixtures()
	require.NoError(t, err)
	for where, d := range p.analyze(t) {
		switch pkg := filepath.Base(filepath.Dir(where)); {
		case pkg == "nofixes":
			assert.Empty(t, d.SuggestedFixes, where)
		case pkg != "fixes" && !*slow:
			continue
		}
		for _, fix := range d.SuggestedFixes {
			require.Len(t, fix.TextEdits, 1)
			fixed, errs := p.edit(t, fix.TextEdits[0])
			require.Empty(t, errs, "%s: %s", where, fix.Message)
			assert.NotEqual(t, d.Message, fixed.analyze(t)[where].Message, "%s: %s", where, fix.Message)
		}
	}
}
