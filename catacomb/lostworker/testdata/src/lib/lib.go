// Package lib is what the test cases import: constructors and getters whose
// bodies reach them only as facts.
package lib

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/watcher"
	"standin/tomb"
)

type Worker = catacomb.Worker

type Watcher interface {
	Worker
	Changes() <-chan int
}

type API interface {
	WatchMachines() (Watcher, error)
	WatchProfiles() (Watcher, error)
	Watcher() Watcher
}

// Loop is a worker built on a tomb.
type Loop struct {
	tomb tomb.Tomb
	out  chan int
	Name string
}

func New() (*Loop, error) {
	w := &Loop{}
	w.tomb.Go(w.loop)
	return w, nil
}

func Must() *Loop {
	w, err := New()
	if err != nil {
		panic(err)
	}
	return w
}

func (w *Loop) loop() error         { w.tomb.Kill(nil); return nil }
func (w *Loop) Kill()               { w.tomb.Kill(nil) }
func (w *Loop) Wait() error         { return w.tomb.Wait() }
func (w *Loop) Changes() <-chan int { return w.out }
func (w *Loop) WaitForSync() error  { <-w.out; return nil }
func (w *Loop) Finish()             { w.Kill() }
func (w *Loop) Join(p *Pool)        { p.all = append(p.all, w) }

// Pool owns the workers that it returns, whatever its methods are called.
type Pool struct {
	all   []*Loop
	Owner catacomb.Catacomb
}

func (p *Pool) First() *Loop      { return p.all[0] }
func (p *Pool) WatchFirst() *Loop { return p.all[0] }

func (p *Pool) NewStored() *Loop {
	w := Must()
	p.all = append(p.all, w)
	return w
}

func (p *Pool) NewAdded() (*Loop, error) {
	w := Must()
	return w, p.Owner.Add(w)
}

func (p *Pool) NewUnlessIdle() *Loop {
	if len(p.all) > 0 {
		return p.all[0]
	}
	return Must()
}

// Machines is a constructor of an inert worker, with a getter's name.
func Machines() *watcher.Watcher[int] { return watcher.New(watcher.Config[int]{}) }

// Hidden hides an inert worker behind an interface.
func Hidden() (Watcher, error) {
	w := Machines()
	return w, nil
}

func Step() error   { return nil }
func Maybe() bool   { return Step() == nil }
func Take(w Worker) {}
