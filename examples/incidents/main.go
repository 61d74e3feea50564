// Incidents replays five production failures, each as it was written and then on
// Sexton, and prints what it measures. It fails if Sexton does not prevent one.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// A result is what one variant of an incident measured.
type result interface {
	fmt.Stringer

	// reproduced reports whether the incident happened, by one test for both variants.
	reproduced() bool
}

// A variant replays an incident one way. An error means that it could not run.
type variant func(context.Context) (result, error)

type incident struct {
	title, story    string
	written, sexton variant
}

func incidents() []incident {
	leak := leakedWatcher{restarts: 200}
	deadlock := cacheDeadlock{waitLimit: time.Second}
	wait := silentWait{timeout: time.Second}
	lost := lostDelete{resources: 4000}
	ghost := ghostNIC{staleFor: time.Second, waitLimit: 3 * time.Second}
	return []incident{
		{
			"Leaked watcher (Juju)",
			fmt.Sprintf("A task is handed three watchers, stops two, and fails %d times.", leak.restarts),
			leak.written, leak.sexton,
		},
		{
			"Cache deadlock (Argo CD)",
			"Two paths take two locks in opposite orders: first apart, then together.",
			deadlock.written, deadlock.sexton,
		},
		{
			"Silent wait (Juju)",
			fmt.Sprintf("Bootstrap waits %v for a pod whose volume nothing will provision.", wait.timeout),
			wait.written, wait.sexton,
		},
		{
			"Lost delete (Crossplane's upjet)",
			fmt.Sprintf("A provider loses its state in a restart, and is told to delete %d resources.", lost.resources),
			lost.written, lost.sexton,
		},
		{
			"Ghost NIC (Gardener)",
			fmt.Sprintf("A machine is torn down while the cloud denies, for %v, that its NIC exists.", ghost.staleFor),
			ghost.written, ghost.sexton,
		},
	}
}

func main() {
	if !replay(context.Background(), os.Stdout, incidents()) {
		os.Exit(1)
	}
}

// replay reports whether every variant ran, and Sexton prevented every incident.
func replay(ctx context.Context, out io.Writer, incidents []incident) (ok bool) {
	ok = true
	show := func(name string, run variant, mustPrevent bool) {
		r, err := run(ctx)
		switch {
		case err != nil:
			ok = false
			fmt.Fprintf(out, "   %-11s FAILED: %v\n", name, err)
		case mustPrevent && r.reproduced():
			ok = false
			fmt.Fprintf(out, "   %-11s FAILED: %v\n", name, r)
		default:
			fmt.Fprintf(out, "   %-11s %v\n", name, r)
		}
	}
	for i, in := range incidents {
		fmt.Fprintf(out, "%d. %s\n   %s\n", i+1, in.title, in.story)
		show("as written:", in.written, false)
		show("on Sexton:", in.sexton, true)
		fmt.Fprintln(out)
	}
	return ok
}

// quote puts what a program said on a line of its own, under a result.
func quote(s string) string { return indent("> " + s) }

func indent(s string) string { return "\n               " + s }
