package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A tracedError is why a call gave up. Like a retry.Error it unwraps only to
// what ended the wait, so that a worker killed while waiting ends cleanly.
type tracedError struct {
	text  string
	cause error
	roots error // the last errors of those at the bottom of it
}

func (e *tracedError) Error() string        { return e.text }
func (e *tracedError) Unwrap() error        { return e.cause }
func (e *tracedError) Is(target error) bool { return errors.Is(e.roots, target) }
func (e *tracedError) As(target any) bool   { return errors.As(e.roots, target) }

// maxTraces is how many root causes an error gives.
const maxTraces = 10

// explain says which of the names are not running, and traces them to why.
func (s *supervisor) explain(names []string, cause error) error {
	slices.Sort(names)
	var b strings.Builder
	fmt.Fprintf(&b, "%s: not running: %s", s.scope.Path(), strings.Join(abridge(names, 10), ", "))
	if cause == context.Canceled || cause == context.DeadlineExceeded { //nolint:errorlint // any other is in a trace
		fmt.Fprintf(&b, " (%v)", cause)
	}

	var nodes []*node
	for _, name := range names {
		if n := s.nodes[name]; n != nil {
			nodes = append(nodes, n)
		} else {
			nodes = append(nodes, &node{name: name})
		}
	}
	var roots []error
	for _, path := range traces(nodes, maxTraces) {
		root := path[len(path)-1]
		fmt.Fprintf(&b, "; %s", strings.Join(abridge(namesOf(path), 10), " needs "))
		if len(path) > 1 {
			b.WriteString(", which")
		}
		if root.recipe == nil {
			b.WriteString(" is not installed")
			continue
		}
		fmt.Fprintf(&b, " is %s", root.state)
		if root.run != nil {
			if status := root.run.inv.Scope.Status(); status != "" {
				fmt.Fprintf(&b, " (%s)", status)
			}
		}
		if users := namesOf(root.blockers()); len(users) > 0 {
			slices.Sort(users)
			fmt.Fprintf(&b, " and held up by %s", strings.Join(abridge(users, 10), ", "))
		}
		if root.lastErr != nil {
			fmt.Fprintf(&b, ": %s", root.lastMsg)
			roots = append(roots, root.lastErr)
		}
	}
	return &tracedError{b.String(), cause, errors.Join(roots...)}
}

// traces follows the nodes through the inputs they are waiting for, and returns
// a path to each of the first few that are waiting for none.
func traces(nodes []*node, limit int) (paths [][]*node) {
	// Dependents go first, so that a path starts as far out as it can.
	nodes = slices.Clone(nodes)
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(b.rank, a.rank) })

	via := make(map[*node]*node)
	for _, start := range nodes {
		if _, seen := via[start]; seen {
			continue
		}
		via[start] = nil
		for todo := []*node{start}; len(todo) > 0 && len(paths) < limit; todo = todo[1:] {
			n := todo[0]
			if n.state != Waiting {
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
