// Package watcher turns a source of events into a worker that needs an owner.
//
// A [Watcher] is inert: it has no goroutine, connection or subscription until a
// catacomb takes it, through Plan.Init or Add. So one that is dropped on an error
// path leaks nothing, and one that is left out of a plan fails on its first read,
// with its name and the line that made it.
//
//	w := watcher.New(watcher.Config[string]{
//		Name:   "leader",
//		Source: watcher.Poll(time.Second, readLeader, strings.EqualFold),
//		Merge:  watcher.Latest[string],
//	})
//	if err := c.Add(w); err != nil {
//		return err
//	}
//	for {
//		leader, err := w.Next(ctx)
//		if err != nil {
//			return err
//		}
//		announce(leader)
//	}
//
// [Follow] does the Add and the loop.
//
// [New] watches the outside world, through a [Source] of your own or one made by
// [Poll], [PollOn], [FromStream] or [FromWorker]. [Value] and [Hub] carry events
// within the program.
//
// # Guarantees
//
// A source that fails, ends or is silent for too long is either run again, if
// [Config.Reconnect] is set, or fails the watcher and so its owner. The channel of
// events is never closed, so no reader spins on zero values.
//
// Events arrive in order, and none is dropped silently. A slow reader blocks its own
// source, or gets events merged by [Config.Merge], or gets the latest of a Value, or
// fails with [ErrOverflow] from a Hub. It never blocks another reader.
//
// A source or a reader that keeps the other waiting for ten seconds shows in the
// watcher's report, as does a source that keeps reconnecting.
//
// Each event goes to one reader. For several readers, give each a watcher.
package watcher
