package project_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// runReadme runs the README's program, which is its only Go block, and returns its log.
var runReadme = sync.OnceValues(func() (string, error) {
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "readme")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "main.go")
	if err := os.WriteFile(program, goBlock.FindSubmatch(readme)[1], 0o600); err != nil {
		return "", err
	}
	// Built as this test was, it finds its imports in the build cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "run", fmt.Sprint("-race=", race), program)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	return string(out), err
})

func TestReadmeShowsWhatItsProgramPrints(t *testing.T) {
	out, err := runReadme()
	require.NoError(t, err, out)
	shown := regexp.MustCompile("(?s)```go\n.*?```\\s*```text\n(.*?)\\.\\.\\.\n").FindStringSubmatch(read(t, "README.md"))
	require.NotNil(t, shown)
	// Dates, delays and folders differ between runs, and the runtime's lines between releases.
	varying := regexp.MustCompile(`(?m)^\d[\d/]+ [\d:]+ |[\d.]+m?s\b|\t.*/|time\.go:\d+`)
	assert.Contains(t, varying.ReplaceAllString(out, ""), varying.ReplaceAllString(shown[1], ""))
}

func TestLinksBetweenDocumentsResolve(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]+)(#[^)]*)?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		pages = append(pages, found...)
	}
	readme := read(t, "README.md")
	for _, page := range pages {
		name := strings.TrimPrefix(filepath.ToSlash(page), root+"/")
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, name), ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, "a link in %s", name)
		}
		if strings.HasPrefix(name, "docs/") {
			assert.Contains(t, readme, "]("+name+")", "the README should list every page")
		}
	}
}
