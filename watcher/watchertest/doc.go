// Package watchertest helps to test watchers, and the workers that read them.
//
//	var fake watchertest.Fake[string]
//	w := watcher.New(watcher.Config[string]{Source: fake.Source})
//	catacombtest.Own(t, w)
//
//	fake.Send(t, "web-0")
//	got := watchertest.Next(t, w)
//	watchertest.Quiet(t, w, time.Minute)
//
// Every wait is bounded, and fails the test when it runs out: after ten seconds,
// or fifteen minutes of a [testing/synctest] bubble's time.
package watchertest
