// Package task has a constructor that is handed three watchers and lists two.
package task

import (
	"lib"
	"standin/juju/catacomb"
)

type Task struct {
	catacomb catacomb.Catacomb
	profiles <-chan int
}

func (t *Task) Kill()       { t.catacomb.Kill(nil) }
func (t *Task) Wait() error { return t.catacomb.Wait() }

func New(machines, retries, profiles lib.Watcher) (*Task, error) {
	owned := []catacomb.Worker{machines}
	if retries != nil {
		owned = append(owned, retries)
	}
	t := &Task{profiles: profiles.Changes()}
	if err := catacomb.Invoke(catacomb.Plan{Site: &t.catacomb, Init: owned}); err != nil {
		return nil, err
	}
	return t, nil
}
