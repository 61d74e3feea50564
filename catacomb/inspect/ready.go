package inspect

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// Ready returns a handler for a readiness probe. It answers 200 while the workers at the
// paths are all running, and otherwise 503. A path is as in [Problem.Path], with or without
// the root's name. With no paths it asks about every manifold of every engine under root,
// but not about the members of sets. The path of an engine or a set stands for that worker
// alone, and not for what it runs.
//
// A worker that has failed twice in a row is not ready until it has run for its backoff's
// ResetAfter, and neither is anything inside it. So one that crashes again and again draws
// no traffic in between. Nothing is ready once root is stopping, or while it gives no report.
//
// Ready does not wait for workers to start. The body names those that are not ready, and
// quotes no error or status.
func Ready(root catacomb.Reporter, paths ...string) http.Handler {
	if lifecycle.IsNil(root) {
		return noRoot("Ready")
	}
	s, paths := &source{root: root}, slices.Clone(paths)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		readinessFailures(s.fetch(), paths).write(w, "ok")
	})
}

// outOfService are the states of a root in which nothing is ready.
var outOfService = []string{
	lifecycle.StateInert, lifecycle.StateDying, lifecycle.StateDead, lifecycle.StateStopping, lifecycle.StateStopped,
}

// isUnsteady reports whether n is running, but too soon after failures to be relied on.
func (n *node) isUnsteady() bool { return n.State == lifecycle.StateRunning && n.recentFailures() >= 2 }

func readinessFailures(snap snapshot, paths []string) (f failures) {
	root := snap.report
	switch {
	case snap.err != nil:
		f.add("%s gave no report", root.Name)
		return f
	case slices.Contains(outOfService, root.State):
		f.add("%s is %s", root.Name, root.State)
		return f
	}

	check := func(n *node) {
		switch {
		case n.isBackingOff():
			f.add("%s is %s", n.path(), backingOff)
		case n.State != lifecycle.StateRunning:
			f.add("%s is %s", n.path(), cmp.Or(n.State, stateUnknown))
		case n.isUnsteady():
			f.add("%s has failed %d times in a row, and has not run for long since", n.path(), n.recentFailures())
		}
	}
	t := snap.tree()
	if len(paths) == 0 {
		for _, n := range t.nodes {
			if n.isManifold() {
				check(n)
			}
		}
		return f
	}
	for _, path := range paths {
		found := t.index().find(path)
		if found == nil {
			found = t.index().find(root.Name + "/" + path)
		}
		if found == nil {
			f.add("no worker has the path %q", path)
		}
		for _, n := range found {
			// What is inside a run is new at each start, and has no failures of its own.
			line := n.ancestry()
			if i := slices.IndexFunc(line, (*node).isUnsteady); i >= 0 {
				n = line[i]
			}
			check(n)
		}
	}
	return f
}
