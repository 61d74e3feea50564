package project_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These pages need modules that this one must not require. So their Go blocks are quoted
// from files that are compiled with those, or with a stand-in. "..." is for lines left out.
func TestRecipesForOtherModulesQuoteCompiledCode(t *testing.T) {
	for page, files := range map[string][]string{
		"docs/migrating.md": {"internal/project/migrating_recipes_test.go"},
		"docs/metrics.md":   {"catacomb/metrics/example_test.go"},
		"docs/kubernetes.md": {
			"examples/operator/inside_test.go", "examples/operator/operator.go", "examples/operator/reconcile.go",
			"dependency/kubelease/example_test.go",
		},
	} {
		blocks := strings.Split(read(t, page), "```go\n")[1:]
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			code, _, _ := strings.Cut(block, "```")
			excerpt := excerptPattern(code)
			quoted := slices.ContainsFunc(files, func(file string) bool { return excerpt.MatchString(read(t, file)) })
			assert.True(t, quoted, "%s has code that is in none of %v:\n%s", page, files, code)
		}
	}
}

// Users copy these as they stand, so none may leave lines out.
func TestRecipesForMigratingAreWhole(t *testing.T) {
	assert.NotRegexp(t, `(?m)^\t*\.\.\.$`, read(t, "docs/migrating.md"))
}

// excerptPattern matches the lines of code, however they are indented.
func excerptPattern(code string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(code) {
		if line = strings.TrimLeft(line, "\t"); line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(`^\t*` + regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile("(?m)" + pattern.String())
}
