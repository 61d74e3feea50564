package lostworker_test

import (
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/sexton/sexton/catacomb/lostworker"
)

var slow = flag.Bool("real", false, "also test against the real packages, and build and run the command")

func TestKnowsTheRealPackages(t *testing.T) {
	if !*slow {
		t.Skip("needs -real: it loads the standard library from source")
	}
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	analysistest.Run(t, root, lostworker.Analyzer, "./catacomb/lostworker/testdata/real")
}

func TestCommandAgreesAloneAndUnderVet(t *testing.T) {
	if !*slow {
		t.Skip("needs -real: it builds the command")
	}
	tool := filepath.Join(t.TempDir(), "lostworker.exe")
	out, err := exec.Command("go", "build", "-o", tool, "./cmd/lostworker").CombinedOutput()
	require.NoError(t, err, "%s", out)

	reports := func(name string, args ...string) (all []string) {
		out, err := exec.Command(name, append(args, "./testdata/real")...).CombinedOutput()
		require.ErrorAs(t, err, new(*exec.ExitError), "%s", out)
		for line := range strings.Lines(string(out)) {
			if _, report, ok := strings.Cut(line, "real.go:"); ok {
				all = append(all, report)
			}
		}
		return all
	}
	alone := reports(tool)
	require.Contains(t, strings.Join(alone, ""), "worker w from watcher.New is read but never registered")
	require.ElementsMatch(t, alone, reports("go", "vet", "-vettool="+tool))
}
