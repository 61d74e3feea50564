package known

import (
	"sync"
	"syscall"
	"testing"
)

var registry sync.Mutex

func TestForkLock(t *testing.T) {
	registry.Lock()
	syscall.ForkLock.Lock()
	syscall.ForkLock.Unlock()
	registry.Unlock()

	syscall.ForkLock.Lock()
	registry.Lock()
	registry.Unlock()
	syscall.ForkLock.Unlock()
}
