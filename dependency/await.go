package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
)

// A probe looks, with mu held, at whether a wait is over. If it is not, the probe
// returns a channel that is closed when it is worth looking again.
type probe func() (again <-chan struct{}, err error)

// await waits on a probe, and shows that as the caller's status. If ctx ends
// first, the error explains the names that lacking returns.
func (s *supervisor) await(ctx context.Context, what string, look probe, lacking func() []string) error {
	for shown := false; ; shown = true {
		ended := ctx.Err() // the caller's code, so not under the lock
		if err := s.lock(); err != nil {
			return err
		}
		again, err := look()
		if again != nil && ended != nil {
			again, err = nil, s.explain(lacking(), ended)
		}
		s.mu.Unlock()
		if again == nil {
			return err
		}
		if !shown {
			defer core.ShowWait(ctx, fmt.Sprintf("waiting for %s in %s", what, s.scope.Path()))()
		}
		select {
		case <-again:
		case <-ctx.Done():
		case <-s.c.Dying():
		}
	}
}

// get waits for the value of the node that find returns. While that is nil, it
// waits for one to be installed.
func (s *supervisor) get(ctx context.Context, name string, find func() (*node, error)) (value any, err error) {
	err = s.await(ctx, name, func() (<-chan struct{}, error) {
		n, err := find()
		switch {
		case err != nil:
			return nil, err
		case n == nil:
			return s.changed.wait(), nil
		case n.state == Running:
			value = n.run.value
			return nil, nil
		case n.state == Failed:
			return nil, s.explain([]string{n.name}, n.lastErr)
		}
		return n.changed.wait(), nil
	}, func() []string {
		if n, _ := find(); n != nil {
			return []string{n.name}
		}
		return []string{name}
	})
	return value, err
}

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
