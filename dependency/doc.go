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
// A run is one call of a manifold's Start and all that it begins. It has its own
// catacomb, so that is stopped and cleaned up however the run ends. Two runs of one
// manifold never overlap, and a run whose value is not a worker costs no goroutine.
//
//	Waiting ──▶ Starting ──▶ Running ──▶ Stopping ──▶ Stopped
//	   ▲            └───────────────────────▲ │
//	   ├──────────────────────────────────────┤ asked to, or ErrBounce
//	   ├──────────── BackingOff ◀─────────────┤ an error
//	   ├──────────── Resting ◀────────────────┤ ErrMissing
//	   └──────────── Failed ◀─────────────────┘ retry.Permanent, or out of Attempts
//
// Start is called when every required input is running. Whenever an input starts
// or stops running, the manifold is restarted with no delay, whatever its state, unless
// a [retry.After] is pending.
//
// # Stopping
//
// Dependents stop before their inputs, through any depth, and unrelated branches
// stop together. That holds for a shutdown, [Engine.Restart] and
// [Engine.Uninstall].
//
// When a run fails, all of its dependents are cancelled at once, in no order. Its Defers
// and its restart still wait until those have ended. So release a lease in c.Defer: the
// work it guards will have stopped.
//
// # Failing
//
// An error, a panic, or an unrequested exit ([catacomb.ErrEnded]) restarts the manifold
// after a backoff. Running for the backoff's ResetAfter, or Restart, resets the failure
// count; a change of input ends the delay and keeps the count. A repeated error is
// logged once, and then summarized at intervals that grow to an hour.
//
// A run's first error, and no later one, can ask for something else: see [ErrBounce],
// [ErrMissing], [ErrUninstall] and [retry.Permanent]. Two marks count in any of its
// errors, even if it was asked to stop: [Fatal], and [retry.After], which holds back the
// next start through every change but Restart. Only the nearest engine or set acts on
// these errors: what its Wait, Ready, Get or Status returns is an ordinary error to an
// outer one.
//
// A manifold that keeps restarting, for failures or for changes, says so in its report,
// with the cause. Each run is also told to the observers of [catacomb.WithObserver].
//
// Your code cannot block the engine. A Start, Filter, Kill, Report or Error method that
// blocks delays only its own manifold, and those that must wait for it.
package dependency
