package catacomb

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
)

// A Report is a snapshot of a worker and of everything it owns.
type Report struct {
	Name string `json:"name"`

	// State is "running", "dying" or "dead", or "inert" before Invoke. Other
	// packages' workers may have states of their own.
	State string    `json:"state"`
	Since time.Time `json:"since,omitzero"` // when State began

	Status string `json:"status,omitempty"` // see SetStatus
	Error  string `json:"error,omitempty"`  // the failure so far

	// Inputs names the siblings that this worker depends on. It is not nil for a
	// manifold, even one that has none.
	Inputs []string `json:"inputs,omitempty"`

	// Details holds whatever else the worker has to tell.
	Details map[string]any `json:"details,omitempty"`

	// Children are its tasks and children, oldest first.
	Children []Report `json:"children,omitempty"`
}

// A Reporter is a worker that can describe itself. Its owner's report includes
// its own.
//
// A worker may instead have the method of juju/worker, Report() map[string]any. Its
// owner calls that under the same limits, and shows the result as its Details. Either
// result is read after the method has returned, so it must not share a map or a slice
// with the running worker.
type Reporter interface {
	Report() Report
}

// String draws the tree, a line for each worker. Control characters are escaped.
func (r Report) String() string {
	var b strings.Builder
	r.draw(&b, "", "")
	return strings.TrimSuffix(b.String(), "\n")
}

func (r *Report) draw(b *strings.Builder, branch, indent string) {
	fmt.Fprintf(b, "%s%s\n", branch, lifecycle.Printable(r.line()))
	for i := range r.Children {
		if i < len(r.Children)-1 {
			r.Children[i].draw(b, indent+"├─ ", indent+"│  ")
		} else {
			r.Children[i].draw(b, indent+"└─ ", indent+"   ")
		}
	}
}

func (r *Report) line() string {
	parts := []string{r.Name}
	if r.State != "" {
		parts = append(parts, "["+r.State+"]")
	}
	if r.Status != "" {
		parts = append(parts, r.Status)
	}
	if len(r.Inputs) > 0 {
		parts = append(parts, "(needs "+strings.Join(r.Inputs, ", ")+")")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Details)) {
		value := r.Details[key]
		if t, ok := value.(time.Time); ok {
			value = t.Format(time.TimeOnly)
		}
		parts = append(parts, fmt.Sprintf("%s=%v", key, value))
	}
	if r.Error != "" {
		parts = append(parts, "error: "+r.Error)
	}
	return strings.Join(parts, " ")
}

// clone copies all of r that its holder might change.
func (r Report) clone() Report {
	r.Inputs, r.Details, r.Children = slices.Clone(r.Inputs), maps.Clone(r.Details), slices.Clone(r.Children)
	for i, child := range r.Children {
		r.Children[i] = child.clone()
	}
	return r
}
