package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
)

// A settings change took the lock of the cache, then a cluster's. A watch event
// took its cluster's lock, and then a callback read-locked the cache. Both ran
// every day. When at last they met, the replica froze with nothing in its log.
//
// Both sides run the same two methods. Sexton's locks name the inversion as soon
// as both have run, without their having to meet.
type cacheDeadlock struct {
	patience time.Duration // how long a freeze is watched
}

type cache struct {
	mu interface {
		sync.Locker
		RLocker() sync.Locker
	}
	cluster cluster
	work    func() // what each path does under its first lock
}

type cluster struct{ mu sync.Locker }

func (c *cache) changeSettings() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.work()
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
}

func (c *cache) handleEvent() {
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	c.work()
	c.mu.RLocker().Lock()
	defer c.mu.RLocker().Unlock()
}

func (d cacheDeadlock) written(context.Context) (result, error) {
	c := &cache{mu: new(sync.RWMutex), cluster: cluster{new(sync.Mutex)}}
	r := deadlockResult{watched: d.patience}
	c.runApart()
	r.frozen = c.runTogether(d.patience, func(_ string, path func()) { path() })
	return r, nil
}

func (d cacheDeadlock) sexton(ctx context.Context) (result, error) {
	if !locksAreChecked {
		return nil, errors.New("built with -tags lockorder_off, so this deadlock would go unreported")
	}
	log, _ := newLog()
	ctx = catacomb.WithLogger(ctx, log)

	// By default a violation is only logged. A panic also breaks a deadlock: the
	// deferred unlock runs, and the catacomb turns the panic into an error.
	found := make(chan sighting, 10)
	defer lockorder.SetHandler(func(v lockorder.Violation) {
		found <- sighting{v, time.Now()}
		if v.Kind == lockorder.Deadlock {
			panic(v)
		}
	})()

	c := &cache{mu: new(lockorder.RWMutexOf[cache]), cluster: cluster{new(lockorder.MutexOf[cluster])}}
	r := deadlockResult{watched: d.patience}
	began := time.Now()
	c.runApart()
	met := time.Now()
	r.frozen = c.runTogether(d.patience, func(name string, path func()) {
		_ = catacomb.Run(ctx, name, func(context.Context, *catacomb.Catacomb) error {
			path()
			return nil
		}) // one of the two fails, with the violation
	})

	for len(found) > 0 {
		switch s := <-found; {
		case s.Kind == lockorder.Inversion && s.at.Before(met):
			r.inversion, r.inversionAfter = s.Error(), s.at.Sub(began)
		case s.Kind == lockorder.Deadlock:
			r.deadlock, r.deadlockAfter = s.Error(), s.at.Sub(met)
		}
	}
	return r, nil
}

// runApart is an ordinary day.
func (c *cache) runApart() {
	c.work = func() {}
	c.changeSettings()
	c.handleEvent()
}

// runTogether is the bad day, when each path has its first lock before the other
// asks for its second. It returns how many of them did not come back.
func (c *cache) runTogether(patience time.Duration, run func(name string, path func())) (frozen int) {
	var both sync.WaitGroup
	both.Add(2)
	c.work = func() { both.Done(); both.Wait() }
	back := make(chan struct{}, 2)
	go func() { run("settings", c.changeSettings); back <- struct{}{} }()
	go func() { run("events", c.handleEvent); back <- struct{}{} }()

	both.Wait()
	timeout := time.After(patience)
	for frozen = 2; frozen > 0; frozen-- {
		select {
		case <-back:
		case <-timeout:
			return frozen
		}
	}
	return 0
}

type sighting struct {
	lockorder.Violation
	at time.Time
}

type deadlockResult struct {
	frozen                        int
	watched                       time.Duration
	inversion, deadlock           string // the reports, if any
	inversionAfter, deadlockAfter time.Duration
}

func (r deadlockResult) harmed() bool { return r.frozen > 0 || r.inversion == "" || r.deadlock == "" }

func (r deadlockResult) String() string {
	if r.inversion == "" || r.deadlock == "" {
		return fmt.Sprintf("%d goroutines frozen, and not named in the %v that they were watched", r.frozen, r.watched)
	}
	headline, _, _ := strings.Cut(r.inversion, "\n")
	return fmt.Sprintf("inversion named after %v, before the paths met; deadlock named %v after they did",
		brief(r.inversionAfter), brief(r.deadlockAfter)) + quote(headline) +
		indent(fmt.Sprintf("%d goroutines frozen, with a handler that panics; the default one only logs", r.frozen))
}
