// Package getters has calls that may or may not make a worker.
package getters

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/dependency"
	"lib"
)

func acrossPackages(p *lib.Pool, in map[string]*lib.Loop) {
	p.First()
	p.WatchFirst()
	p.NewStored()
	p.NewAdded()
	p.NewUnlessIdle()
	dependency.Key[*lib.Loop]("loop").From(in)
	catacomb.FromTomb("view", nil)
	lib.Must() // want `discarded`
}

type backend interface {
	Watcher() lib.Watcher
	MachineWatcher() lib.Watcher
	Newest() lib.Worker
	StartOnce() lib.Worker
	CreateOrGet() lib.Worker
	StartUnder(*catacomb.Catacomb) lib.Worker
	NewWithCleanup() (lib.Worker, func())

	Watch() lib.Watcher
	NewWorker() lib.Worker
	MustStartAgent() lib.Worker
	Subscribe(string) (int, lib.Watcher)
}

type NewWorkerFunc func() lib.Worker

type config struct{ NewWorker, Current func() lib.Worker }

func byName(c *catacomb.Catacomb, b backend, cfg config, f NewWorkerFunc, workerFactory, get func() lib.Worker) {
	b.Watcher()
	b.MachineWatcher()
	b.Newest()
	b.StartOnce()
	b.CreateOrGet()
	b.StartUnder(c)
	b.NewWithCleanup()
	cfg.Current()
	get()

	b.Watch()          // want `discarded`
	b.NewWorker()      // want `discarded`
	b.MustStartAgent() // want `discarded`
	b.Subscribe("")    // want `discarded`
	cfg.NewWorker()    // want `discarded`
	f()                // want `discarded`
	workerFactory()    // want `discarded`
}

func throughVariables(c *catacomb.Catacomb, p *lib.Pool) {
	start := func() lib.Worker {
		w := lib.Must()
		c.Add(w)
		return w
	}
	next := func() lib.Worker { return lib.Must() }
	newLoop, alias := p.First, lib.Must
	start()
	newLoop()
	next()  // want `worker from next is discarded`
	alias() // want `discarded`
}

type plain struct{ server *server }

func (plain) Kill()       {}
func (plain) Wait() error { return nil }

type needsStart struct{ plain int }

func (*needsStart) Start()      {}
func (*needsStart) Kill()       {}
func (*needsStart) Wait() error { return nil }

type wrapper struct{ lib.Worker }

type server struct{ loop *lib.Loop }

func (s *server) handle() lib.Worker   { return plain{s} }
func (s *server) newPlain() lib.Worker { return plain{s} }
func (s *server) newView() lib.Worker  { return &wrapper{s.loop} }
func (s *server) wrapped() lib.Worker  { return &wrapper{Worker: lib.Must()} }
func newNeedsStart() *needsStart       { return new(needsStart) }
func newStub() lib.Worker              { panic("not on this platform") }

func (s *server) handleInSteps() lib.Worker {
	h := new(plain)
	h.server = s
	return h
}

func (s *server) newViewInSteps() lib.Worker {
	w := &wrapper{}
	w.Worker = s.loop
	return w
}

func (s *server) newShadow() lib.Worker {
	w := lib.Must()
	s.loop = w
	return &wrapper{w}
}

func (s *server) lazy() *lib.Loop {
	if s.loop == nil {
		s.loop = lib.Must()
	}
	return s.loop
}

func guarded() (_ lib.Worker, err error) {
	w := lib.Must()
	defer func() {
		if err != nil {
			w.Kill()
		}
	}()
	return w, lib.Step()
}

func recursive(n int) lib.Worker {
	if n > 0 {
		return recursive(n - 1)
	}
	return lib.Must()
}

func byBody(s *server) {
	s.handle()
	s.handleInSteps()
	s.newView()
	s.newViewInSteps()
	s.newShadow()
	s.lazy()
	newNeedsStart()
	recursive(1)

	s.newPlain() // want `discarded`
	s.wrapped()  // want `discarded`
	guarded()    // want `discarded`
	newStub()    // want `discarded`
}

type source[W lib.Worker] interface{ Open() (W, error) }

func open[W lib.Worker](s source[W]) (W, error) { return s.Open() }
func first[W any](all []W) W                    { return all[0] }

func generic[W lib.Watcher](s source[W], all []W) error {
	first(all)
	w, err := open[W](s) // want `worker w from open\[W\] is still running`
	if err != nil {
		return err
	}
	if <-w.Changes() == 0 {
		return nil
	}
	return w.Wait()
}
