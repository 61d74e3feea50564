// Package dependency keeps workers running that depend on each other.
//
// An [Engine] runs manifolds. A [Manifold] has a typed [Key], the keys of its
// inputs, and a function that starts it:
//
//	const (
//		Creds dependency.Key[Credentials] = "credentials"
//		API   dependency.Key[*Client]     = "api"
//	)
//
//	err := engine.Install(dependency.Manifold[*Client]{
//		Key:    API,
//		Inputs: []dependency.Input{Creds},
//		Start: func(ctx context.Context, c *catacomb.Catacomb, in dependency.Inputs) (*Client, error) {
//			return Dial(ctx, Creds.From(in))
//		},
//	})
//
// A [Set] does the same for a collection that changes: one run for each tenant,
// cluster or machine.
//
// # Runs
//
// A run is one life of a manifold. It has a catacomb of its own, so whatever Start
// began is stopped and cleaned up however the run ends. Two runs of one manifold
// never overlap, and a run whose value is not a worker costs no goroutine.
//
//	Waiting ──▶ Starting ──▶ Running ──▶ Stopping ──▶ Stopped
//	   ▲            └───────────────────────▲ │
//	   ├──────────────────────────────────────┤ asked to, or ErrBounce
//	   ├──────────── BackingOff ◀─────────────┤ an error
//	   ├──────────── Resting ◀────────────────┤ ErrMissing
//	   └──────────── Failed ◀─────────────────┘ retry.Permanent, or out of Attempts
//
// Start is called when every required input is running. Whenever an input starts
// or stops running, the manifold is restarted with no delay, whatever its state.
//
// # Stopping
//
// Dependents stop before their inputs, through any depth, and unrelated branches
// stop together. That holds for a shutdown, [Engine.Restart] and
// [Engine.Uninstall].
//
// A run that fails by itself cannot wait its turn, so everything that rests on it
// is cancelled at once. Its Defers and its restart still wait until those have
// ended. So give up a lease in c.Defer: the work it guards will have stopped.
//
// # Failing
//
// An error, a panic, or an end that nobody asked for ([catacomb.ErrEnded]) restarts
// the manifold after a backoff. The count of failures is cleared by running for
// the backoff's ResetAfter, or by Restart; a change of input cuts the delay short
// and keeps the count. An error that keeps coming back is logged once, and then
// in summary at intervals that grow to an hour.
//
// A run's first cause, and no later one, can ask for something else: see
// [ErrBounce], [ErrMissing], [ErrUninstall], [Fatal], [retry.Permanent] and
// [retry.After]. An engine or a set spends these marks, so an error that comes out
// of one, by Wait, Ready, Get or Status, is an ordinary error to the next.
//
// No code of yours runs where it can hold the engine up. A Start, Filter, Kill or
// Report that blocks delays only its own manifold, and those that must wait for it.
package dependency
