// Package incidents has the shapes of leaks that happened in production.
package incidents

import (
	"example.com/sexton/catacomb"
	"example.com/sexton/watcher"
	"incidents/task"
	"lib"
	"standin/context"
)

func threeHandedTwoListed(api lib.API) (lib.Worker, error) {
	machines, _ := api.WatchMachines()
	retries, _ := api.WatchMachines()
	profiles, _ := api.WatchProfiles() // want `^worker profiles from api.WatchProfiles is passed to task.New, which never registers or stops it: pass it to Plan.Init or Catacomb.Add$`
	return task.New(machines, retries, profiles)
}

func forward(a, b, c lib.Watcher) (lib.Worker, error) { return task.New(a, b, c) }

func handedDownTwice() (lib.Worker, error) {
	return forward(
		lib.Must(),
		lib.Must(),
		lib.Must(), // want `passed to forward, which never registers`
	)
}

func thirdIsOnlyLent(c *catacomb.Catacomb) (lib.Worker, error) {
	profiles := lib.Must()
	if err := c.Add(profiles); err != nil {
		return nil, err
	}
	return task.New(lib.Must(), nil, profiles)
}

func drain(w lib.Watcher) { <-w.Changes() }

func passedToAnyOtherFunction() { drain(lib.Must()) }

type provisioner struct {
	catacomb.Catacomb
	machines, retries, profiles, late *watcher.Watcher[int]
}

func (p *provisioner) loop(context.Context) error {
	p.Add(p.late)
	select {
	case <-p.machines.Changes():
	case <-p.retries.Changes():
	case <-p.profiles.Changes():
	case <-p.late.Changes():
	}
	return nil
}

func threeFieldsTwoListed(ctx context.Context) (*provisioner, error) {
	machines := lib.Machines()
	p := &provisioner{
		machines: machines,
		retries:  lib.Machines(),
		profiles: lib.Machines(), // want `^worker from lib.Machines is read through field profiles but left out of the plan: pass it to Plan.Init or Catacomb.Add$`
		late:     lib.Machines(),
	}
	return p, catacomb.Invoke(ctx, catacomb.Plan{Site: &p.Catacomb, Work: p.loop, Init: []catacomb.Worker{machines, p.retries}})
}

func twoReadOneListed(ctx context.Context, c *catacomb.Catacomb) error {
	machines := lib.Machines()
	profiles := lib.Machines() // want `worker profiles from lib.Machines is read but never registered`
	return catacomb.Invoke(ctx, catacomb.Plan{
		Site: c,
		Init: []catacomb.Worker{machines},
		Work: func(context.Context) error {
			<-machines.Changes()
			<-profiles.Changes()
			return nil
		},
	})
}

func secondCacheOverFirst() (lib.Worker, error) {
	cache, err := lib.New() // want `^worker cache from lib.New is overwritten at line 88 while it still runs: stop it or hand it on first$`
	if err != nil {
		return nil, err
	}
	if lib.Maybe() {
		cache, err = lib.New()
	}
	return cache, err
}

type accessor struct {
	cache *lib.Loop
	name  string
}

func (a *accessor) disconnect() { a.cache.Kill() }

func (a *accessor) secondCacheOverFirst() (err error) {
	if a.cache, err = lib.New(); err != nil { // want `worker a.cache from lib.New is overwritten at line 106`
		return err
	}
	a.name = "in-cluster"
	a.cache.WaitForSync()
	a.cache, err = lib.New()
	return err
}

func (a *accessor) firstCacheStopped() {
	a.cache = lib.Must()
	a.cache.Kill()
	a.cache = lib.Must()
	a.disconnect()
	a.cache = lib.Must()
	if a.cache == nil {
		a.cache = lib.Must()
	}
}

func (a *accessor) storedThenServedForEver() {
	a.cache = lib.Must()
	for {
		<-a.cache.Changes()
	}
}

func thirdStoppedOnlyOnError() (lib.Worker, error) {
	profiles := lib.Must() // want `passed to task.New`
	t, err := task.New(nil, nil, profiles)
	if err != nil {
		profiles.Kill()
		return nil, err
	}
	return t, nil
}

func addsOneOfTwo(c *catacomb.Catacomb, a, b lib.Watcher) error { return c.Add(a) }

func twoHandedOneAdded(c *catacomb.Catacomb) error {
	a := lib.Must()
	b := lib.Must() // want `passed to addsOneOfTwo`
	return addsOneOfTwo(c, a, b)
}

func fieldAssignedAndLeftOut(ctx context.Context) (*provisioner, error) {
	p := &provisioner{machines: lib.Machines()}
	p.profiles = lib.Machines() // want `read through field profiles`
	return p, catacomb.Invoke(ctx, catacomb.Plan{Site: &p.Catacomb, Init: []catacomb.Worker{p.machines}})
}

func reconnect(*accessor) {}

func firstCacheMayBeStopped(a *accessor, all []*accessor) {
	a.cache = lib.Must()
	reconnect(a)
	a.cache = lib.Must()
	for _, each := range all {
		each.cache = lib.Must()
	}
}

type keeper struct {
	catacomb.Catacomb
	profiles lib.Watcher
}

func (k *keeper) loop(context.Context) error { <-k.profiles.Changes(); return nil }

func newKeeper(ctx context.Context, machines, profiles lib.Watcher) (*keeper, error) {
	k := &keeper{profiles: profiles}
	return k, catacomb.Invoke(ctx, catacomb.Plan{Site: &k.Catacomb, Work: k.loop, Init: []catacomb.Worker{machines}})
}

func secondKeptInField(ctx context.Context, open func(context.Context) lib.Watcher) (*keeper, error) {
	return newKeeper(ctx, nil, open(ctx)) // want `passed to newKeeper`
}
