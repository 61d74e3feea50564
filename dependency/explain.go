package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A tracedError says why a call gave up. Like a retry.Error it unwraps only to what
// ended the wait, so that a worker killed while waiting ends cleanly.
type tracedError struct {
	text  string
	cause error
	roots error // the last errors of the root causes
}

func (e *tracedError) Error() string        { return e.text }
func (e *tracedError) Unwrap() error        { return e.cause }
func (e *tracedError) Is(target error) bool { return errors.Is(e.roots, target) }
func (e *tracedError) As(target any) bool   { return errors.As(e.roots, target) }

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

	var nodes []*node
	for _, name := range names {
		nodes = append(nodes, cmp.Or(s.nodes[name], &node{name: name}))
	}
	var roots []error
	for _, path := range traces(nodes, maxTraces) {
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
	return &tracedError{b.String(), cause, errors.Join(roots...)}
}

// traces returns up to limit paths along awaited inputs, each to a node that is not
// Waiting.
func traces(nodes []*node, limit int) (paths [][]*node) {
	// Dependents go first, so that each path is as long as possible.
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
