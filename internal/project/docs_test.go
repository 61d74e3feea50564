package project_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// runReadme runs the README's program and its test, which are its only Go blocks.
var runReadme = sync.OnceValues(func() (string, error) {
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		return "", err
	}
	blocks := goBlock.FindAllSubmatch(readme, -1)
	if len(blocks) != 2 {
		return "", errors.New("the README should have two Go blocks: a program and a test")
	}
	dir, err := os.MkdirTemp("", "readme")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	program, test := filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")
	if err := errors.Join(os.WriteFile(program, blocks[0][1], 0o600), os.WriteFile(test, blocks[1][1], 0o600)); err != nil {
		return "", err
	}
	if out, err := goCommand("test", test); err != nil {
		return out, err
	}
	return goCommand("run", program)
})

func TestReadmeCodeRuns(t *testing.T) {
	out, err := runReadme()
	require.NoError(t, err, out)
	require.NotEmpty(t, out)
	assert.Contains(t, read(t, "README.md"), "\n"+out+"```", "the README should show what its program prints")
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
