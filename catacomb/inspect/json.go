package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sexton/sexton/catacomb"
)

// A jsonView has the worker at its top, so that it decodes as a catacomb.Report.
type jsonView struct {
	jsonWorker
	Problems   []Problem       `json:"problems,omitempty"`
	Violations []jsonViolation `json:"violations,omitempty"`
	Stacks     []*stackGroup   `json:"stacks,omitempty"`
}

type jsonWorker struct {
	*catacomb.Report
	Goroutines int          `json:"goroutines,omitempty"`
	Children   []jsonWorker `json:"children,omitempty"`
}

type jsonViolation struct {
	Kind    string    `json:"kind"`
	Report  string    `json:"report"`
	Time    time.Time `json:"time,omitzero"`
	Workers []string  `json:"workers,omitempty"`
	Blocked bool      `json:"blocked,omitempty"`
}

func writeJSON(b *bytes.Buffer, v *view) error {
	out := jsonView{jsonWorker: toJSON(v.focus), Problems: flatten(v.groups), Stacks: v.stackGroups}
	for _, violation := range v.violations {
		out.Violations = append(out.Violations, jsonViolation{violation.Kind.String(), violation.Error(), violation.Time, violation.Workers, violation.stands})
	}
	data, err := json.Marshal(out)
	writeGraphic(b, data)
	b.WriteByte('\n')
	return err
}

// writeGraphic copies compact JSON, and escapes what package json leaves that
// can drive a terminal, such as C1 controls and changes of direction.
func writeGraphic(b *bytes.Buffer, data []byte) {
	for {
		i := bytes.IndexFunc(data, func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) })
		if i < 0 {
			b.Write(data)
			return
		}
		b.Write(data[:i])
		r, size := utf8.DecodeRune(data[i:])
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(b, `\u%04x`, unit)
		}
		data = data[i+size:]
	}
}

func toJSON(n *node) jsonWorker {
	r := *n.Report
	r.Since = encodable(r.Since)
	w := jsonWorker{Report: &r, Goroutines: n.entry.total, Children: make([]jsonWorker, len(n.children))}
	for i, child := range n.children {
		w.Children[i] = toJSON(child)
	}
	return w
}

// encodable returns t, or zero if JSON has no way to write it.
func encodable(t time.Time) time.Time {
	if !isPlain(t) {
		return time.Time{}
	}
	return t
}
