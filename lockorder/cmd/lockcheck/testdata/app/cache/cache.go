// Package live is the half of the cache deadlock that lies in the main module.
package live

import (
	"sync"

	"example.com/engine"
)

type stateCache struct {
	lock     sync.RWMutex
	clusters []cache.ClusterCache
}

func (s *stateCache) add() cache.ClusterCache {
	c := cache.New(s.readSettings)
	s.clusters = append(s.clusters, c)
	return c
}

func (s *stateCache) readSettings() {
	s.lock.RLock()
	defer s.lock.RUnlock()
}

func (s *stateCache) changeSettings() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, c := range s.clusters {
		c.Invalidate()
	}
}
