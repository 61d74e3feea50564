// Package inert has workers that do nothing until a catacomb takes them.
package inert

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/dependency"
	"example.com/sexton/retry/ledger"
	"example.com/sexton/watcher"
	"lib"
	"standin/context"
)

type typed struct{ *watcher.Watcher[int] }

func newTyped() typed { return typed{lib.Machines()} }

type facade struct{ inner *watcher.Watcher[int] }

func (f *facade) Kill()       { f.inner.Kill() }
func (f *facade) Wait() error { return f.inner.Wait() }
func newFacade() lib.Worker   { return &facade{inner: lib.Machines()} }

type state interface {
	WatchUnits() *watcher.Watcher[int]
	WatchTyped() typed
}

func droppedOnErrorPath(ctx context.Context, c *catacomb.Catacomb, v *watcher.Value[int], st state) error {
	w, value, set, book := watcher.New(watcher.Config[int]{}), v.Watch("value"), dependency.NewSet[int](), ledger.New()
	own, embedded, wrapped, units, dynamic := lib.Machines(), newTyped(), newFacade(), st.WatchUnits(), st.WatchTyped()
	hidden, _ := lib.Hidden()
	work := func(context.Context) error { <-w.Changes(); return set.Put(1) }
	_ = set.Status()
	if err := lib.Step(); err != nil {
		return err
	}
	return catacomb.Invoke(ctx, catacomb.Plan{
		Site: c, Work: work,
		Init: []catacomb.Worker{w, value, set, book, own, embedded, wrapped, units, dynamic, hidden},
	})
}

func readAndNeverRegistered(ctx context.Context, v *watcher.Value[int], st state) {
	w := watcher.New(watcher.Config[int]{}) // want `^worker w from watcher.New is read but never registered: pass it to Plan.Init or Catacomb.Add$`
	<-w.Changes()
	value := v.Watch("value") // want `read but never registered`
	value.Next(ctx)
	set := dependency.NewSet[int]() // want `read but never registered`
	set.Put(1)
	book := ledger.New() // want `read but never registered`
	book.Release("owner")
	embedded := newTyped() // want `read but never registered`
	<-embedded.Changes()
	hidden, _ := lib.Hidden() // want `read but never registered`
	<-hidden.Changes()
	<-st.WatchUnits().Changes() // want `read but never registered`
}

func readInEndlessLoop() {
	w := lib.Machines() // want `read but never registered`
	for {
		<-w.Changes()
	}
}

func registeredOnOnePath(c *catacomb.Catacomb) {
	w := lib.Machines() // want `^worker w from lib.Machines is read on a path that never registers it: pass it to Plan.Init or Catacomb.Add first$`
	if lib.Maybe() {
		c.Add(w)
	}
	<-w.Changes()
}

func readAndCancelled(ctx context.Context, watch func(context.Context) *watcher.Watcher[int]) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := watch(ctx) // want `read but never registered`
	<-w.Changes()
}

func defaultReplaced(c *catacomb.Catacomb) {
	w := lib.Machines()
	if lib.Maybe() {
		w = lib.Machines()
	}
	c.Add(w)
	<-w.Changes()
}

func neverOfAnyUse(c *catacomb.Catacomb) {
	lib.Machines()      // want `^worker from lib.Machines is discarded and will never run: pass it to Plan.Init or Catacomb.Add$`
	w := lib.Machines() // want `^worker w from lib.Machines is overwritten at line 93 and will never run: pass it`
	w = lib.Machines()
	c.Add(w)
}

func discardedOnErrorPath(err error) error {
	if err != nil {
		_ = lib.Machines()
		return err
	}
	if lib.Maybe() {
		_ = lib.Machines() // want `discarded`
		return nil
	}
	return nil
}

func stoppedIsNotRegistered(ctx context.Context, v *watcher.Value[int]) error {
	killed := v.Watch("") // want `read but never registered`
	defer killed.Kill()
	<-killed.Changes()
	inClosure := v.Watch("") // want `read but never registered`
	defer func() { inClosure.Kill() }()
	<-inClosure.Changes()
	stopped := v.Watch("") // want `read but never registered`
	defer catacomb.Stop(ctx, stopped)
	<-stopped.Changes()
	awaited := v.Watch("") // want `read but never registered`
	for range awaited.Changes() {
	}
	return awaited.Wait()
}

func stoppedAndNeverRead(c *catacomb.Catacomb, v *watcher.Value[int]) error {
	w := v.Watch("")
	w.Kill()
	w = v.Watch("")
	defer w.Kill()
	if err := lib.Step(); err != nil {
		return err
	}
	c.Add(w)
	<-w.Changes()
	return nil
}

func mayHaveBeenRegisteredByItsMaker(st state) {
	w := st.WatchUnits()
	defer w.Kill()
	<-w.Changes()
}

type reader struct {
	catacomb.Catacomb
	forgotten, added *watcher.Watcher[int]
}

func (r *reader) loop(context.Context) error {
	r.Add(r.added)
	<-r.added.Changes()
	<-r.forgotten.Changes()
	return nil
}

func planWithoutInit(ctx context.Context) (*reader, error) {
	r := &reader{
		forgotten: lib.Machines(), // want `read through field forgotten but left out of the plan`
		added:     lib.Machines(),
	}
	return r, catacomb.Invoke(ctx, catacomb.Plan{Site: &r.Catacomb, Work: r.loop})
}

func channelTakenBeforeAnErrorReturn(c *catacomb.Catacomb, invalid error) (<-chan int, error) {
	w := lib.Machines()
	changes := w.Changes()
	if invalid != nil {
		return nil, invalid
	}
	return changes, c.Add(w)
}
