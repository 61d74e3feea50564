// Plainsync is the cache deadlock on plain sync, with nothing of Sexton's in it. Its two
// paths never overlap, so it always exits cleanly. lockcheck reports it all the same:
//
//	lockcheck run ./examples/incidents/plainsync
package main

import "sync"

type cache struct {
	lock    sync.RWMutex
	ignored map[string]bool
	cluster cluster
}

type cluster struct {
	lock    sync.Mutex
	objects map[string]bool
}

func (c *cache) changeSettings(ignore string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.ignored = map[string]bool{ignore: true}
	c.cluster.invalidate()
}

func (c *cache) wants(object string) bool {
	c.lock.RLock()
	defer c.lock.RUnlock()
	return !c.ignored[object]
}

func (c *cluster) invalidate() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.objects = make(map[string]bool)
}

func (c *cluster) handleEvent(object string, wanted func(string) bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.objects[object] = wanted(object)
}

func main() {
	var c cache
	c.changeSettings("secrets")
	c.cluster.handleEvent("pods", c.wants)
}
