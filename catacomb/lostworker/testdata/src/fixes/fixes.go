// Package fixes has losses that one statement or one entry of Init mends.
package fixes

import (
	"example.com/sexton/catacomb"
	"lib"
	"standin/context"
)

type server struct {
	catacomb.Catacomb
	a, b, c, d, e lib.Watcher
}

func (s *server) loop(context.Context) error {
	select {
	case <-s.a.Changes():
	case <-s.b.Changes():
	case <-s.c.Changes():
	case <-s.d.Changes():
	case <-s.e.Changes():
	}
	return nil
}

func listVariable(ctx context.Context) (*server, error) {
	listed := lib.Must()
	w := lib.Must() // want `left out of the plan`
	s := &server{a: w}
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Work: s.loop, Init: []catacomb.Worker{listed}})
}

func listField(ctx context.Context) (*server, error) {
	s := &server{b: lib.Machines()} // want `left out of the plan`
	return s, catacomb.Invoke(ctx, catacomb.Plan{
		Site: &s.Catacomb,
		Init: []catacomb.Worker{
			lib.Must(), // a comment stays where it is
		},
	})
}

func listInEmptyInit(ctx context.Context) (*server, error) {
	s := &server{}
	s.c = lib.Must() // want `left out of the plan`
	return s, catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb, Init: []catacomb.Worker{}})
}

func listInNewInit(ctx context.Context) (*server, error) {
	s := &server{d: lib.Must()} // want `left out of the plan`
	return s, catacomb.Invoke(ctx, catacomb.Plan{
		Site: &s.Catacomb,
		Work: s.loop,
	})
}

func (s *server) addField(api lib.API) (err error) {
	if s.e, err = api.WatchMachines(); err != nil { // want `kept in field e`
		return err
	}
	return nil
}

func addToParameter(c *catacomb.Catacomb) (int, string, bool, []int, error) {
	w := lib.Machines() // want `never registered`
	return <-w.Changes(), "", true, nil, nil
}

func deferKill(api lib.API) int {
	w, err := api.WatchMachines() // want `never stopped`
	if err != nil {
		return 0
	}
	return <-w.Changes()
}

func killBeforeReturn() (lib.Worker, error) {
	w, err := lib.New() // want `at the return`
	if err != nil {
		return nil, err
	}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}

func killAfterInvoke(ctx context.Context) (*server, error) {
	s := &server{}
	if err := catacomb.Invoke(ctx, catacomb.Plan{Site: &s.Catacomb}); err != nil { // want `at the return`
		return nil, err
	}
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return s, nil
}

func killBeforeOverwriting() lib.Worker {
	w := lib.Must() // want `overwritten`
	if lib.Maybe() {
		w = lib.Must()
	}
	return w
}
