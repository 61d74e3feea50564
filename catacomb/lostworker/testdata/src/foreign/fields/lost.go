// Package fields has workers that are kept in fields.
package fields

import (
	"foreign/api"
	"standin/context"
	"standin/juju/catacomb"
)

type forgetful struct {
	catacomb catacomb.Catacomb
	service  api.Service

	assigned, viaLocal, viaSetter, copied, lent api.Watcher
	inLiteral, setLater                         *api.Pool
	state                                       state
}

type state struct{ nested api.Watcher }

func (f *forgetful) setUp(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.assigned, err = f.service.WatchDisks(ctx); err != nil { // want `^worker from f.service.WatchDisks is kept in field assigned, and nothing registers or stops it: pass it to Plan.Init or Catacomb.Add$`
		return err
	}
	w := api.NewTicker() // want `worker w from api.NewTicker is kept in field viaLocal`
	f.viaLocal = w
	f.set(api.NewTicker())           // want `is passed to set, which never registers or stops it`
	f.copied = api.NewTicker()       // want `kept in field copied`
	f.lent = api.NewTicker()         // want `kept in field lent`
	f.state.nested = api.NewTicker() // want `kept in field nested`
	return nil
}

func (f *forgetful) set(w api.Watcher) { f.viaSetter = w }

func next(w api.Watcher) int { return <-w.Changes() }

func (f *forgetful) loop() error {
	if f.assigned != nil {
		<-f.assigned.Changes()
	}
	f.assigned = nil
	<-f.viaLocal.Changes()
	<-f.viaSetter.Changes()
	<-f.state.nested.Changes()
	w := f.copied
	<-w.Changes()
	next(f.lent)
	f.inLiteral.StartWorker("a")
	f.inLiteral.StopWorker("a")
	return f.setLater.StartWorker("a")
}

func newForgetful() (f *forgetful, err error) {
	pool, _ := api.NewPool() // want `worker pool from api.NewPool is read through field inLiteral but left out of the plan`
	w := &forgetful{inLiteral: pool}
	w.setLater, _ = api.NewPool() // want `read through field setLater`
	return w, catacomb.Invoke(catacomb.Plan{Site: &w.catacomb, Work: w.loop})
}

type reader struct{ w api.Watcher }

func (r reader) read() int { return <-r.w.Changes() }

func newReader(w api.Watcher) reader { return reader{w} }

func inPlainStruct() (reader, reader) {
	a := reader{api.NewTicker()}    // want `kept in field w`
	b := newReader(api.NewTicker()) // want `passed to newReader`
	return a, b
}

type box[T any] struct{ w api.Watcher }

func (b *box[T]) read() int { return <-b.w.Changes() }

func inGenericStruct() *box[int] {
	return &box[int]{w: api.NewTicker()} // want `kept in field w`
}

func storedBeforeItIsAdded(c *catacomb.Catacomb, r *reader) error {
	w := api.NewTicker() // want `still running at the return`
	r.w = w
	if err := api.Step(); err != nil {
		return err
	}
	return c.Add(w)
}
