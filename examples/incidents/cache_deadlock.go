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

// A settings change locked the cache, then a cluster. A watch event locked its
// cluster, and then a callback read-locked the cache. Both ran every day. When they
// finally overlapped, the replica deadlocked with nothing in its log.
//
// Both variants run the same two methods. Sexton's locks report the inversion as
// soon as both have run, even if they never overlap.
type cacheDeadlock struct {
	waitLimit time.Duration // how long to wait before calling it a deadlock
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
	r := deadlockResult{watched: d.waitLimit}
	c.runInSequence()
	r.frozen = c.runOverlapping(d.waitLimit, func(_ string, path func()) { path() })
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
	found := make(chan timedViolation, 10)
	defer lockorder.SetHandler(func(v lockorder.Violation) {
		found <- timedViolation{v, time.Now()}
		if v.Kind == lockorder.Deadlock {
			panic(v)
		}
	})()

	c := &cache{mu: new(lockorder.RWMutexOf[cache]), cluster: cluster{new(lockorder.MutexOf[cluster])}}
	r := deadlockResult{watched: d.waitLimit}
	began := time.Now()
	c.runInSequence()
	overlapped := time.Now()
	r.frozen = c.runOverlapping(d.waitLimit, func(name string, path func()) {
		_ = catacomb.Run(ctx, name, func(context.Context, *catacomb.Catacomb) error {
			path()
			return nil
		}) // one of the two fails, with the violation
	})

	for len(found) > 0 {
		switch s := <-found; {
		case s.Kind == lockorder.Inversion && s.at.Before(overlapped):
			r.inversion, r.inversionAfter = s.Error(), s.at.Sub(began)
		case s.Kind == lockorder.Deadlock:
			r.deadlock, r.deadlockAfter = s.Error(), s.at.Sub(overlapped)
		}
	}
	return r, nil
}

// runInSequence runs the two paths one after the other, which cannot deadlock.
func (c *cache) runInSequence() {
	c.work = func() {}
	c.changeSettings()
	c.handleEvent()
}

// runOverlapping makes each path take its first lock before the other asks for its
// second. It returns how many of them did not return.
func (c *cache) runOverlapping(waitLimit time.Duration, run func(name string, path func())) (frozen int) {
	var both sync.WaitGroup
	both.Add(2)
	c.work = func() { both.Done(); both.Wait() }
	returned := make(chan struct{}, 2)
	go func() { run("settings", c.changeSettings); returned <- struct{}{} }()
	go func() { run("events", c.handleEvent); returned <- struct{}{} }()

	both.Wait()
	timeout := time.After(waitLimit)
	for frozen = 2; frozen > 0; frozen-- {
		select {
		case <-returned:
		case <-timeout:
			return frozen
		}
	}
	return 0
}

type timedViolation struct {
	lockorder.Violation
	at time.Time
}

type deadlockResult struct {
	frozen                        int
	watched                       time.Duration
	inversion, deadlock           string // the reports, if any
	inversionAfter, deadlockAfter time.Duration
}

func (r deadlockResult) unreported() bool { return r.inversion == "" || r.deadlock == "" }
func (r deadlockResult) reproduced() bool { return r.frozen > 0 || r.unreported() }

func (r deadlockResult) String() string {
	if r.unreported() {
		return fmt.Sprintf("%d goroutines frozen, and not named in the %v that they were watched", r.frozen, r.watched)
	}
	headline, _, _ := strings.Cut(r.inversion, "\n")
	return fmt.Sprintf("inversion named after %v, before the paths met; deadlock named %v after they did",
		roundDuration(r.inversionAfter), roundDuration(r.deadlockAfter)) + quote(headline) +
		indent(fmt.Sprintf("%d goroutines frozen, with a handler that panics; the default one only logs", r.frozen))
}
