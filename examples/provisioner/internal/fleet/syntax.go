package fleet

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// yaml12 matches a directive that the parser refuses. Values are read as text, so
// the version makes no difference.
var yaml12 = regexp.MustCompile(`\A((?:(?:#.*)?\n)*%YAML +)1\.2\b`)

// parseYAML returns the one document in a YAML or JSON file, or nil if it has none.
func parseYAML(data []byte) (*yaml.Node, error) {
	text := decode(data)
	if len(data) > maxFileSize {
		return nil, errorAt(lineOf(text, len(text)), "the file is over 1 MB")
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return nil, errorAt(lineOf(text, i), "this is not UTF-8 or UTF-16; save the file as UTF-8")
		}
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return nil, errorAt(lineOf(text, i), "unexpected control character %U", r)
		}
	}
	text = fromJSON(yaml12.ReplaceAllString(text, "${1}1.1"))
	docs, err := documents(text)
	switch {
	case err != nil:
		return nil, locate(text, err)
	case len(docs) == 0:
		return nil, nil
	case len(docs) > 1:
		return nil, errorAt(docs[1].Line, "a second document starts here; put all machines in one list")
	}
	return docs[0].Content[0], nil
}

// documents returns the documents that are not empty.
func documents(text string) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		doc := new(yaml.Node)
		if err := decoder.Decode(doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		if root := doc.Content[0]; root.Kind != yaml.ScalarNode || root.Value != "" {
			docs = append(docs, doc)
		}
	}
}

var yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// locate finds the line of a syntax error, by binary search for the shortest prefix
// with the same error. The parser names the line of the enclosing block, or none.
func locate(text string, err error) error {
	lines := strings.SplitAfter(text, "\n")
	line := sort.Search(len(lines), func(n int) bool {
		_, early := documents(strings.Join(lines[:n], ""))
		return early != nil && early.Error() == err.Error()
	})
	problem := yamlPrefix.ReplaceAllString(err.Error(), "")
	// The parser often notices an invisible or pasted character one line late.
	for n := max(1, line-1); n <= line; n++ {
		switch text := lines[n-1]; {
		case n == line && strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return errorAt(n, "%s; indent with spaces, not tabs", problem)
		case strings.HasPrefix(text, "```"):
			return errorAt(n, "%s; remove the Markdown fence", problem)
		case strings.Contains(text, "\u00a0"):
			return errorAt(n, "%s; replace the no-break space with a plain one", problem)
		}
	}
	return errorAt(line, "%s", problem)
}

func lineOf(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }
