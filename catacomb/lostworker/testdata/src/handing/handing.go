// Package handing has the ways to hand a worker on, and the uses that are not.
package handing

import (
	"example.com/sexton/catacomb"
	"lib"
	"standin/context"
)

type holder struct{ w lib.Worker }

var global lib.Worker

func added(c *catacomb.Catacomb) error { w := lib.Must(); return c.Add(w) }
func returned() lib.Worker             { w := lib.Must(); return w }
func passed()                          { w := lib.Must(); lib.Take(w) }
func passedAtOnce()                    { lib.Take(lib.Must()) }
func passedAsTuple()                   { func(*lib.Loop, error) {}(lib.New()) }
func inField(h *holder)                { w := lib.Must(); h.w = w }
func inLiteral() holder                { w := lib.Must(); return holder{w} }
func inMap(m map[int]lib.Worker)       { m[0] = lib.Must() }
func inSlice() []lib.Worker            { w := lib.Must(); return append([]lib.Worker{}, w) }
func inGlobal()                        { global = lib.Must() }
func throughPointer(p *lib.Worker)     { *p = lib.Must() }
func sent(ch chan lib.Worker)          { w := lib.Must(); ch <- w }
func killed()                          { w := lib.Must(); w.Kill() }
func awaited() error                   { return lib.Must().Wait() }
func killDeferred()                    { w := lib.Must(); defer w.Kill() }
func killHandedOn() func()             { w := lib.Must(); return w.Kill }
func stoppedByItsMethod()              { w := lib.Must(); w.Finish() }
func storedByItsMethod(p *lib.Pool)    { w := lib.Must(); w.Join(p) }
func methodExpression()                { w := lib.Must(); (*lib.Loop).Kill(w) }

func listed(ctx context.Context, c *catacomb.Catacomb) error {
	w := lib.Must()
	return catacomb.Invoke(ctx, catacomb.Plan{Site: c, Init: []catacomb.Worker{w}})
}

func discarded(api lib.API) error {
	lib.Must()                                     // want `^worker from lib.Must is discarded, so nobody can stop it: pass it to Plan.Init or Catacomb.Add, or keep it and stop it$`
	_ = lib.Must()                                 // want `is discarded`
	go lib.Must()                                  // want `is discarded`
	defer lib.Must()                               // want `is discarded`
	var _ = lib.Must()                             // want `is discarded`
	<-lib.Must().Changes()                         // want `is discarded`
	if _, err := api.WatchMachines(); err != nil { // want `worker from api.WatchMachines is discarded`
		return err
	}
	return nil
}

func onlyItsChannelReturned() <-chan int {
	return lib.Must().Changes() // want `is discarded`
}

func onlyRead() int {
	w := lib.Must() // want `^worker w from lib.Must is never stopped or handed on: pass it to Plan.Init or Catacomb.Add, return it or stop it$`
	return <-w.Changes()
}

func onlyLookedAt() string {
	w := lib.Must() // want `never stopped`
	_ = w
	if w == nil || w.WaitForSync() != nil {
		return ""
	}
	w.Name = "cache"
	return w.Name
}

func aliased(c *catacomb.Catacomb) error {
	w := lib.Must()
	var alias lib.Worker = w
	w = nil
	return c.Add(alias)
}

func aliasLostToo() {
	w := lib.Must() // want `never stopped`
	alias := lib.Watcher(w)
	<-alias.Changes()
}

func swapped() {
	a, b := lib.Must(), lib.Must() // want `worker a from`
	a, b = b, a
	a.Kill()
}

func asserted(api lib.API) lib.Worker {
	w, _ := api.WatchMachines()
	loop, ok := w.(*lib.Loop)
	if !ok {
		return nil
	}
	return loop
}

func assertedAndLost(api lib.API) {
	w, _ := api.WatchMachines() // want `never stopped`
	<-w.(*lib.Loop).Changes()
}

func switchedOnType(api lib.API) {
	w, _ := api.WatchMachines()
	switch v := w.(type) {
	case *lib.Loop:
		v.Kill()
	}
}

func switchedOnTypeAndLost(api lib.API) {
	w, _ := api.WatchMachines() // want `never stopped`
	switch v := w.(type) {
	case *lib.Loop:
		<-v.Changes()
	}
}

func sentUnlessDone(ch chan lib.Worker, done chan int) {
	w := lib.Must() // want `is still running when the function ends at line 1\d\d: stop it or hand it on along every path$`
	select {
	case ch <- w:
	case <-done:
	}
}

func stoppedByCancel(ctx context.Context, newWorker func(context.Context) lib.Watcher) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	<-newWorker(ctx).Changes()
	w := newWorker(context.WithValue(ctx, 1, 2))
	<-w.Changes()
}

func cancelledOnOnePath(ctx context.Context, newWorker func(context.Context) lib.Watcher) {
	ctx, cancel := context.WithCancel(ctx)
	w := newWorker(ctx) // want `at the return on line`
	if <-w.Changes() == 0 {
		return
	}
	cancel()
}

type process interface {
	Kill() error
	Wait() error
}

func notAWorker(newProcess func() process) { newProcess() }

type fluent interface {
	lib.Worker
	Named(string) fluent
	Attach(*catacomb.Catacomb)
}

func handsItselfOn(c *catacomb.Catacomb, newFluent func() fluent) lib.Worker {
	newFluent().Attach(c)
	return newFluent().Named("w")
}

func cancelDeferredAfterwards(ctx context.Context, newWorker func(context.Context) lib.Watcher) {
	ctx, cancel := context.WithCancel(ctx)
	w := newWorker(ctx)
	defer cancel()
	<-w.Changes()
}
