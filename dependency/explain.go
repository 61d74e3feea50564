package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/errs"
)

// A tracedError says why a call gave up. Like a retry.Error it unwraps only to what
// ended the wait, so that a worker killed while waiting ends cleanly.
type tracedError struct {
	text   string
	quoted error // if set, its text follows: Error is user code, and cannot run under mu
	cause  error
	roots  error // the last errors of the root causes
}

func (e *tracedError) Error() string {
	if e.quoted == nil {
		return e.text
	}
	return e.text + errs.Text(e.quoted)
}

func (e *tracedError) Unwrap() error        { return e.cause }
func (e *tracedError) Is(target error) bool { return errs.Is(e.roots, target) }

func (e *tracedError) As(target any) bool {
	defer func() { _ = recover() }() // the Unwrap of a nil pointer
	return errors.As(e.roots, target)
}

// maxTraces is how many root causes an error gives.
const maxTraces = 10

// explain returns an error that traces each of the names to its root cause.
func (s *supervisor) explain(names []string, cause error) error {
	slices.Sort(names)
	var b strings.Builder
	fmt.Fprintf(&b, "%s: not running: %s", s.scope.Path(), strings.Join(elide(names, 10), ", "))
	if cause == context.Canceled || cause == context.DeadlineExceeded { //nolint:errorlint // any other is in a trace
		fmt.Fprintf(&b, " (%v)", cause)
	}

	var roots []error
	for _, path := range s.traces(names) {
		root := path[len(path)-1]
		fmt.Fprintf(&b, "; %s", strings.Join(elide(namesOf(path), 10), " needs "))
		if len(path) > 1 {
			b.WriteString(", which")
		}
		if root.def == nil {
			b.WriteString(" is not installed")
			continue
		}
		fmt.Fprintf(&b, " is %s", root.state)
		if root.place != nil {
			b.WriteString(" for its turn to start")
		}
		if root.run != nil {
			if status := root.run.scope().Status(); status != "" {
				fmt.Fprintf(&b, " (%s)", status)
			}
		}
		if users := namesOf(root.blockers()); len(users) > 0 {
			slices.Sort(users)
			fmt.Fprintf(&b, " and held up by %s", strings.Join(elide(users, 10), ", "))
		}
		if root.lastErr != nil {
			fmt.Fprintf(&b, ": %s", root.lastMsg)
			roots = append(roots, root.lastErr)
		}
	}
	return &tracedError{text: b.String(), cause: cause, roots: errors.Join(roots...)}
}

// traces returns up to maxTraces paths from the names along awaited inputs, each to a
// node that waits for none.
func (s *supervisor) traces(names []string) (paths [][]*node) {
	var nodes []*node
	for _, name := range names {
		n := s.nodes[name]
		if n == nil {
			n = &node{name: name}
		}
		nodes = append(nodes, n)
	}
	// Dependents go first, so that each path is as long as possible.
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(b.rank, a.rank) })

	via := make(map[*node]*node)
	for _, start := range nodes {
		if _, seen := via[start]; seen {
			continue
		}
		via[start] = nil
		for todo := []*node{start}; len(todo) > 0 && len(paths) < maxTraces; todo = todo[1:] {
			n := todo[0]
			if n.state != Waiting || n.unmet == 0 {
				var path []*node
				for ; n != nil; n = via[n] {
					path = append(path, n)
				}
				slices.Reverse(path)
				paths = append(paths, path)
				continue
			}
			for _, input := range n.blockers() {
				if _, seen := via[input]; !seen {
					via[input] = n
					todo = append(todo, input)
				}
			}
		}
	}
	return paths
}
