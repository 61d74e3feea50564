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
// but not about the members of sets.
//
// A worker that has failed twice in a row is not ready until it has run for its backoff's
// ResetAfter, so one that crashes again and again draws no traffic in between. Nothing is
// ready once root is dying, or while root gives no report.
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

func readinessFailures(snap snapshot, paths []string) (f failures) {
	root := snap.report
	switch {
	case snap.err != nil:
		f.add("%s gave no report", root.Name)
		return f
	case root.State == lifecycle.StateInert || root.State == lifecycle.StateDying || root.State == lifecycle.StateDead:
		f.add("%s is %s", root.Name, root.State)
		return f
	}

	check := func(n *node) {
		switch {
		case n.isBackingOff():
			f.add("%s is %s", n.path(), backingOff)
		case n.State != lifecycle.StateRunning:
			f.add("%s is %s", n.path(), cmp.Or(n.State, stateUnknown))
		case n.recentFailures() >= 2:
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
			check(n)
		}
	}
	return f
}
