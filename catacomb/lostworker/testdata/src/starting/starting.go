// Package starting has constructors that start a worker in place.
package starting

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/dependency"
	"lib"
	"standin/context"
	"standin/errors"
	juju "standin/juju/catacomb"
	"standin/tomb"
)

type embeds struct {
	catacomb.Catacomb
	name string
}

func (w *embeds) loop(context.Context) error { w.Fail(nil); return nil }
func (w *embeds) lookup() error              { return errors.New(w.name) }
func (w *embeds) abandon()                   { w.Kill() }

func (w *embeds) begin(ctx context.Context) error {
	return catacomb.Invoke(ctx, catacomb.Plan{Site: &w.Catacomb, Work: w.loop})
}

func failsAfterInvoke(ctx context.Context) (*embeds, error) {
	w := &embeds{}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	err := catacomb.Invoke(ctx, catacomb.Plan{Site: &w.Catacomb, Work: w.loop}) // want `^worker w started by catacomb.Invoke is still running at the return on line 37: stop it there, or hand it on before$`
	if err != nil {
		return nil, err
	}
	if err := w.lookup(); err != nil {
		return nil, err
	}
	return w, nil
}

func stopsAfterInvoke(ctx context.Context, n int) (*embeds, error) {
	w := new(embeds)
	if catacomb.Invoke(ctx, catacomb.Plan{Site: &w.Catacomb}) != nil {
		return nil, nil
	}
	if err := w.Go("task", w.loop); err != nil {
		return nil, err
	}
	switch n {
	case 0:
		return nil, catacomb.Stop(ctx, w)
	case 1:
		w.Fail(nil)
	case 2:
		w.abandon()
	case 3:
		lib.Take(&w.Catacomb)
	default:
		<-w.Dead()
	}
	return nil, nil
}

func newEmbeds(ctx context.Context) (*embeds, error) {
	w := &embeds{}
	return w, catacomb.Invoke(ctx, catacomb.Plan{
		Site: &w.Catacomb,
		Work: func(context.Context) error { lib.Take(w); return nil },
	})
}

func storedFirst(ctx context.Context, all map[int]*embeds) error {
	w := &embeds{}
	all[0] = w
	return catacomb.Invoke(ctx, catacomb.Plan{Site: &w.Catacomb})
}

type hasField struct {
	life   catacomb.Catacomb
	shared *catacomb.Catacomb
}

func siteInField(ctx context.Context) (*hasField, error) {
	var w hasField
	plan := catacomb.Plan{Site: &w.life}
	if err := catacomb.Invoke(ctx, plan); err != nil { // want `at the return`
		return nil, err
	}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return &w, nil
}

func siteIsSomebodyElses(ctx context.Context, c *catacomb.Catacomb) error {
	w := &hasField{shared: c}
	return catacomb.Invoke(ctx, catacomb.Plan{Site: w.shared})
}

func bareSite(ctx context.Context) error {
	var c catacomb.Catacomb
	return catacomb.Invoke(ctx, catacomb.Plan{Site: &c}) // want `worker c started by catacomb.Invoke is never stopped`
}

func allocate() *embeds { return &embeds{} }

func inTwoSteps(ctx context.Context) (*embeds, error) {
	w := allocate()
	if err := lib.Step(); err != nil {
		return nil, err
	}
	if err := w.begin(ctx); err != nil { // want `worker w started by w.begin is still running at the return on line 117`
		return nil, err
	}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}

type jujuStyle struct{ catacomb juju.Catacomb }

func (w *jujuStyle) Kill()       { w.catacomb.Kill(nil) }
func (w *jujuStyle) Wait() error { return w.catacomb.Wait() }

func newJujuStyle() (lib.Worker, error) {
	w := &jujuStyle{}
	if err := errors.Trace(juju.Invoke(juju.Plan{Site: &w.catacomb})); err != nil {
		return nil, err
	}
	if err := w.catacomb.Add(lib.Must()); err != nil {
		return nil, err
	}
	if err := lib.Step(); err != nil {
		w.catacomb.Kill(err)
		return nil, err
	}
	return w, nil
}

type onTomb struct{ tomb tomb.Tomb }

func (w *onTomb) Kill()       { w.tomb.Kill(nil) }
func (w *onTomb) Wait() error { return w.tomb.Wait() }

func newOnTomb() (*onTomb, error) {
	w := &onTomb{}
	w.tomb.Go(func() error { defer w.Kill(); return nil }) // want `worker w started by w.tomb.Go is still running`
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}

type onChannels struct{ quit, ended chan int }

func (w *onChannels) Kill()       { close(w.quit) }
func (w *onChannels) Wait() error { <-w.ended; return nil }
func (w *onChannels) loop()       { defer close(w.ended); <-w.quit }

func newOnChannels() (*onChannels, error) {
	w := &onChannels{}
	go w.loop() // want `^worker w is still running at the return on line 170`
	if lib.Maybe() {
		close(w.quit)
		return nil, nil
	}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}

func callers(ctx context.Context) {
	allocate()
	newEmbeds(ctx)  // want `discarded`
	newJujuStyle()  // want `discarded`
	newOnTomb()     // want `discarded`
	newOnChannels() // want `discarded`
}

func installFails(ctx context.Context) (lib.Worker, error) {
	e, err := dependency.NewEngine(ctx) // want `at the return`
	if err != nil {
		return nil, err
	}
	if err := e.Install(); err != nil {
		return nil, err
	}
	return e, nil
}
