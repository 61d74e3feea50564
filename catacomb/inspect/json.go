package inspect

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/sexton/sexton/catacomb"
)

// A jsonView has the worker at its top, so that it decodes as a catacomb.Report.
type jsonView struct {
	jsonWorker
	Problems   []jsonProblem   `json:"problems,omitempty"`
	Violations []jsonViolation `json:"violations,omitempty"`
	Stacks     []*pile         `json:"stacks,omitempty"`
}

type jsonWorker struct {
	*catacomb.Report
	Goroutines int          `json:"goroutines,omitempty"`
	Children   []jsonWorker `json:"children,omitempty"`
}

type jsonProblem struct {
	Kind     string    `json:"kind"`
	Severity string    `json:"severity"`
	Path     string    `json:"path"` // of the first of the workers
	Workers  int       `json:"workers"`
	Since    time.Time `json:"since,omitzero"`
	Reason   string    `json:"reason,omitempty"`
	HoldsUp  int       `json:"holdsUp,omitempty"`
}

type jsonViolation struct {
	Kind   string   `json:"kind"`
	Locks  []string `json:"locks"`
	Report string   `json:"report"`
}

func writeJSON(b *bytes.Buffer, v *view) error {
	out := jsonView{jsonWorker: toJSON(v.focus), Stacks: v.piles}
	for _, p := range v.problems {
		n := p.workers[0]
		out.Problems = append(out.Problems, jsonProblem{
			Kind:     p.trouble.String(),
			Severity: p.trouble.severity().String(),
			Path:     n.path(),
			Workers:  len(p.workers),
			Since:    encodable(n.troubledSince()),
			Reason:   n.complaint(),
			HoldsUp:  len(heldUp(p.workers)),
		})
	}
	for _, violation := range v.violations {
		out.Violations = append(out.Violations, jsonViolation{violation.Kind.String(), violation.Locks, violation.Error()})
	}
	return json.NewEncoder(b).Encode(out)
}

func toJSON(n *node) jsonWorker {
	r := *n.Report
	r.Since = encodable(r.Since)
	w := jsonWorker{Report: &r, Goroutines: n.place.total, Children: make([]jsonWorker, len(n.kids))}
	for i, kid := range n.kids {
		w.Children[i] = toJSON(kid)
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
