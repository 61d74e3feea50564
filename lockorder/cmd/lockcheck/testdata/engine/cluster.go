// Package cache is the half of the cache deadlock that lies in a dependency.
package cache

import "sync"

type clusterCache struct {
	lock    sync.RWMutex
	onEvent func()
}

// A ClusterCache keeps the resources of one cluster.
type ClusterCache interface {
	Invalidate()
	HandleEvent(run func(func()))
}

func New(onEvent func()) ClusterCache { return &clusterCache{onEvent: onEvent} }

func (c *clusterCache) Invalidate() {
	c.lock.Lock()
	defer c.lock.Unlock()
}

// HandleEvent has run call the handler, under the lock.
func (c *clusterCache) HandleEvent(run func(func())) {
	c.lock.Lock()
	defer c.lock.Unlock()
	run(c.onEvent)
}
