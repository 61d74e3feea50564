// Package inspect shows a running program's workers over HTTP.
//
// [Handler] serves a page that starts with what is wrong: the workers that have
// failed, keep restarting, are stuck or have long been waiting, and the violations
// that package lockorder has found. Below are the ownership tree and each engine's
// dependency graph. [Problems] gives the same diagnosis to a program. [Live] and
// [Ready] serve a liveness and a readiness probe.
//
//	mux.Handle("/debug/workers", requireAdmin(inspect.Handler(root)))
//	mux.Handle("/livez", inspect.Live(root, time.Minute))
//	mux.Handle("/readyz", inspect.Ready(root))
//
// The package never listens, registers no handler by itself, and does nothing
// between requests. The page has no script and loads nothing.
//
// # Guarantees
//
// The handlers answer while workers are deadlocked, and even if the root's own
// Report method blocks or panics. Each keeps at most one call of it outstanding,
// which concurrent requests share.
//
// Names, statuses, errors and details stay text in every format: they cannot
// become markup or drive a terminal. They are not censored, and errors can hold
// secrets, so [Handler] belongs behind the program's own authentication.
package inspect
