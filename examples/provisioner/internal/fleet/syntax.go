package fleet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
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

// decode returns UTF-8 or UTF-16 as UTF-8, with no byte order mark and with
// "\n" for every kind of line end. What it cannot decode stays invalid.
func decode(data []byte) string {
	text := string(data)
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		text = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		text = fromUTF16(data, binary.BigEndian)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(text, "\ufeff"))
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	var b strings.Builder
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		b.WriteRune(r)
	}
	if len(data) > 0 {
		b.WriteByte(0xff)
	}
	return b.String()
}

// jsonToken matches a comment or a tab, and the strings and words that may contain one.
var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^'\n]*'|[A-Za-z][^\s,\[\]{}"']*|#.*|//.*|/\*(?s:.*?)\*/|\t`)

// fromJSON rewrites, line for line, what JSON files have and the YAML parser
// refuses: comments, some tabs and some escapes. It leaves other text alone.
func fromJSON(text string) string {
	rewritten := jsonToken.ReplaceAllStringFunc(text, func(token string) string {
		var s string
		switch {
		case strings.ContainsAny(token[:1], "#/\t"):
			return " " + strings.Repeat("\n", strings.Count(token, "\n"))
		case token[0] == '"' && json.Unmarshal([]byte(token), &s) == nil:
			return strconv.Quote(s)
		}
		return token
	})
	if rest, ok := strings.CutPrefix(strings.TrimSpace(rewritten), "{"); ok && strings.HasPrefix(strings.TrimSpace(rest), `"`) {
		return rewritten
	}
	return text
}
