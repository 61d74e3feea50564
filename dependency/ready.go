package dependency

import (
	"context"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
)

// Ready waits until the keys are all running at one moment; with no keys, until
// every installed manifold is. It waits through backoff, and for a key to be
// installed. It fails at once if one of them is [Failed] or the engine is dying.
//
// If ctx ends first, the error traces each that is not running to its root
// cause, which [errors.Is] and [errors.As] reach.
func (e *Engine) Ready(ctx context.Context, keys ...Input) error {
	if len(keys) == 0 {
		return e.readyAll(ctx)
	}
	if slices.ContainsFunc(keys, core.IsNil) {
		return errNilKey
	}
	s := &e.s
	wanted, names := make([]typedName, len(keys)), make([]string, len(keys))
	for i, key := range keys {
		wanted[i] = key.describe()
		names[i] = wanted[i].name
	}

	// Each look goes on from the key that held the last one up, and looks for
	// parked keys only after a parking, so that a long list stays linear.
	next, parkings := 0, uint64(0)
	look := func() (<-chan struct{}, error) {
		if parkings != s.parkings {
			parkings = s.parkings
			if err := s.parkedAmong(names); err != nil {
				return nil, err
			}
		}
		for range wanted {
			n, err := e.find(wanted[next], (*node).isInstalled)
			if err != nil {
				return nil, err
			}
			if n == nil || n.state != Running {
				return s.changed.wait(), nil
			}
			next = (next + 1) % len(wanted)
		}
		return nil, nil
	}
	what := strings.Join(abridge(names, 10), ", ")
	return s.await(ctx, what, look, func() []string { return s.notRunning(names) })
}

func (e *Engine) readyAll(ctx context.Context) error {
	s := &e.s
	names := func() (names []string) {
		for name, n := range s.nodes {
			if n.isInstalled() {
				names = append(names, name)
			}
		}
		return names
	}
	look := func() (<-chan struct{}, error) {
		switch {
		case s.running == s.installed:
			return nil, nil
		case s.parked > 0:
			return nil, s.parkedAmong(names())
		}
		return s.changed.wait(), nil
	}
	return s.await(ctx, "every manifold", look, func() []string { return s.notRunning(names()) })
}

func (s *supervisor) notRunning(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		n := s.nodes[name]
		return n != nil && n.state == Running
	})
}

// parkedAmong returns an error if any of the names is Failed.
func (s *supervisor) parkedAmong(names []string) error {
	var first *node
	for _, name := range names {
		if n := s.nodes[name]; n != nil && n.state == Failed && (first == nil || name < first.name) {
			first = n
		}
	}
	if first == nil {
		return nil
	}
	return s.explain(s.notRunning(names), first.lastErr)
}
