package fleet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// decode returns UTF-8 or UTF-16 as UTF-8, with no byte order mark and with "\n" for
// every kind of line end. What it cannot decode stays invalid. The YAML parser reads
// UTF-16 too, but only after a byte order mark, and too late for fromJSON.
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
	units := make([]uint16, len(data)/2)
	_, _ = binary.Decode(data, order, units) // data is long enough
	runes := utf16.Decode(units)
	for i, unit := range utf16.Encode(runes) {
		if unit != units[i] { // half of a pair, which Decode has replaced
			return string(utf16.Decode(units[:i])) + "\xff"
		}
	}
	if len(data)%2 != 0 {
		return string(runes) + "\xff"
	}
	return string(runes)
}

var (
	// jsonToken matches a tab, a line comment, a word that may contain one, or the mark
	// that opens a string or a block comment.
	jsonToken  = regexp.MustCompile(`\t|#.*|//.*|'[^'\n]*'|[A-Za-z][^\s,\[\]{}"']*|"|/\*`)
	stringBody = regexp.MustCompile(`\A(?:[^"\\]|\\.)*`)
)

// fromJSON rewrites, line for line, what JSON files have and the YAML parser refuses:
// comments, some tabs and some escapes. It leaves other text alone. Why not encoding/json
// for the whole file: it refuses comments and trailing commas, and gives no value its line.
func fromJSON(text string) string {
	var b strings.Builder
	// A mark may never be closed, as in ./*.log. These two keep each such mark from
	// costing a search of the rest.
	lastCommentEnd, noStringBefore := strings.LastIndex(text, "*/"), 0
	for at := 0; at < len(text); {
		span := jsonToken.FindStringIndex(text[at:])
		if span == nil {
			b.WriteString(text[at:])
			break
		}
		start, end := at+span[0], at+span[1]
		switch mark := text[start:end]; {
		case mark == "/*" && end <= lastCommentEnd:
			end += strings.Index(text[end:], "*/") + len("*/")
		case mark == `"` && start >= noStringBefore:
			if noStringBefore = end + len(stringBody.FindString(text[end:])); strings.HasPrefix(text[noStringBefore:], `"`) {
				end = noStringBefore + 1
			}
		}
		b.WriteString(text[at:start])
		b.WriteString(toYAML(text[start:end]))
		at = end
	}
	if rest, ok := strings.CutPrefix(strings.TrimSpace(b.String()), "{"); ok && strings.HasPrefix(strings.TrimSpace(rest), `"`) {
		return b.String()
	}
	return text
}

// toYAML returns what stands for a token of a JSON file.
func toYAML(token string) string {
	var s string
	switch {
	case token != "/*" && strings.ContainsAny(token[:1], "#/\t"):
		return " " + strings.Repeat("\n", strings.Count(token, "\n"))
	case token[0] == '"' && json.Unmarshal([]byte(token), &s) == nil:
		return strconv.Quote(s)
	}
	return token
}
