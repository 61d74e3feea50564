// Package nofixes has losses that no one line mends, or that it would make worse.
package nofixes

import (
	"example.com/sexton/catacomb"
	"incidents/task"
	"lib"
	"standin/context"
)

func channelOutlivesFunction() <-chan int {
	w := lib.Must() // want `never stopped`
	return w.Changes()
}

func goroutineOutlivesFunction() {
	w := lib.Must() // want `never stopped`
	go func() { <-w.Changes() }()
}

func killingDoesNotRegister() {
	w := lib.Machines() // want `never registered`
	<-w.Changes()
}

func errorIsNotChecked(api lib.API) {
	w, err := api.WatchMachines() // want `never stopped`
	if err == nil {
		<-w.Changes()
	}
}

func lostAtTwoReturns() lib.Worker {
	w := lib.Must() // want `at the return`
	if lib.Maybe() {
		return nil
	}
	if lib.Maybe() {
		return nil
	}
	return w
}

func ownedOnAnotherPath(c *catacomb.Catacomb) error {
	w := lib.Must() // want `at the return`
	if lib.Maybe() {
		c.Add(w)
	}
	return nil
}

func usedByTheReturn(keep bool) (lib.Worker, int) {
	w := lib.Must() // want `at the return`
	if !keep {
		return nil, <-w.Changes()
	}
	return w, 0
}

func mayBeNil() lib.Worker {
	var w lib.Worker
	if lib.Maybe() {
		w = lib.Must() // want `at the return`
	}
	if lib.Maybe() {
		return nil
	}
	return w
}

func shadowed() lib.Worker {
	w := lib.Must() // want `at the return`
	if w := lib.Step(); w != nil {
		return nil
	}
	return w
}

func inLoop(c *catacomb.Catacomb) error {
	for range 3 {
		w := lib.Must() // want `never stopped`
		<-w.Changes()
	}
	return nil
}

func mendIsInAnotherFunction(c *catacomb.Catacomb) (lib.Worker, error) {
	w := lib.Must() // want `passed to task.New`
	return task.New(nil, nil, w)
}

type server struct {
	catacomb.Catacomb
	optional, late lib.Watcher
}

func (s *server) loop(context.Context) error { <-s.optional.Changes(); <-s.late.Changes(); return nil }

func initWouldHaveNil(ctx context.Context) (*server, error) {
	s := &server{}
	if lib.Maybe() {
		s.optional = lib.Must() // want `left out of the plan`
	}
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop})
}

func madeAfterThePlan(ctx context.Context) (*server, error) {
	s := &server{}
	err := catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop})
	s.late = lib.Must() // want `left out of the plan`
	return s, err
}

func noZeroValue(c *catacomb.Catacomb) (struct{ n int }, error) {
	w := lib.Machines() // want `never registered`
	return struct{ n int }{<-w.Changes()}, nil
}

func initIsNotALiteral(ctx context.Context, others []catacomb.Worker) (*server, error) {
	s := &server{late: lib.Must()} // want `left out of the plan`
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Init: others})
}
