// Package catacomb gives everything that a program starts an owner, stops it
// when the owner stops, and lets it say what it is waiting for.
//
// A worker embeds a [Catacomb] and starts it with [Invoke]:
//
//	type Cache struct{ catacomb.Catacomb }
//
//	func NewCache(ctx context.Context, changes *watcher.Watcher[Event]) (*Cache, error) {
//		c := new(Cache)
//		err := catacomb.Invoke(ctx, catacomb.Plan{
//			Name: "cache",
//			Site: &c.Catacomb,
//			Init: []catacomb.Worker{changes},
//			Work: c.loop,
//		})
//		if err != nil {
//			return nil, err
//		}
//		return c, nil
//	}
//
// For work that has an end, [Run] needs no type of your own.
//
// # Life
//
//	inert ──Invoke──▶ running ──▶ dying ──▶ dead
//
// A catacomb starts dying when it is killed, when its context ends, when Work, a
// task or a child fails, or when Work has returned nil and the jobs have
// finished. It then cancels its context, kills its children together and starts
// its [Catacomb.OnDying] hooks. Once all of those have ended, it runs its
// [Catacomb.Defer] cleanups, last first, and is dead.
//
// A shutdown that has lasted five seconds logs who is blocking it and where
// they are, and again at growing intervals. [Stop] and [Await] return the
// same as a [StuckError].
//
// # Ownership
//
// A child is a worker given to [Catacomb.Add] or listed in [Plan.Init]. The call
// takes the worker even if it fails, so the caller has nothing to clean up. A
// worker of this module, or one that embeds Catacomb, has one owner and cannot
// own itself. If it has a Kill, Wait or Report method of its own, that is the one
// its owner calls, though its context may end first, and Wait is called only once
// its Catacomb is dead. Any other worker is foreign, and costs its owner a
// goroutine.
//
// An implicit child is a catacomb that was invoked with another's context and
// that nobody has taken. The context's owner reports it, and waits for it if the
// cancellation reaches it, so forgetting Add leaks nothing; [context.WithoutCancel]
// detaches it. Its failure does not fail the context's owner, and is logged unless
// somebody takes it or waits for it within a second, or a manifold's Start returns it.
//
// An inert worker, such as a watcher, does nothing until a catacomb takes it.
// Using it before then fails with [ErrUnregistered].
//
// # Errors
//
// Once a catacomb or any of its owners is dying, an error that says only "I was
// told to stop" is a clean end: [context.Canceled], [ErrDying] or tomb.ErrDying,
// wrapped or not. Before then, from a hook or a cleanup, or joined to another
// error, it is a failure like any other, and [Catacomb.Wait] returns it. So is a
// [context.Cause] that does not wrap one of those.
//
// A panic or a [runtime.Goexit] in a worker's code is logged with its stack and
// becomes a [PanicError], unless [WithCrashOnPanic] says otherwise.
//
// # Paths
//
// A worker's path is the names of the catacombs and tasks down its context,
// joined by slashes. Errors start with it, [Logger] attaches it, and goroutines
// carry it as the pprof label "worker". A plain go statement inherits the label,
// so a goroutine profile names the owner of every goroutine. A path of more than
// 1,024 bytes has a checksum in place of its middle.
package catacomb
