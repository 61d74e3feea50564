package rules

import (
	"sync"
	"testing"
)

var first, second sync.Mutex

// invert takes each lock under the other, through an interface.
func invert(a, b sync.Locker) {
	nest(a, b)
	nest(b, a)
}

func nest(outer, inner sync.Locker) {
	outer.Lock()
	inner.Lock()
	inner.Unlock()
	outer.Unlock()
}

func TestGlobals(t *testing.T) {
	first.Lock()
	second.Lock()
	second.Unlock()
	first.Unlock()
	nest(&second, &first)
}

func TestLocals(t *testing.T) {
	var a, b sync.Mutex
	a.Lock()
	b.Lock()
	b.Unlock()
	a.Unlock()
	nest(&b, &a)
}

type account struct{ mu sync.Mutex }

type bank struct{ sync.RWMutex }

func TestFieldIsPreferredToLocker(t *testing.T) {
	var a account
	var b bank
	a.mu.TryLock()
	a.mu.Unlock()
	b.RLocker().Lock()
	b.RUnlock()
	b.Lock()
	b.Unlock()
	invert(&a.mu, &b)
}

func transfer(from, to *account) {
	from.mu.Lock()
	to.mu.Lock()
	to.mu.Unlock()
	from.mu.Unlock()
}

func TestTwoOfOneClass(t *testing.T) {
	a, b := new(account), new(account)
	transfer(a, b)
	transfer(b, a)
}

type loggingMutex struct{ inner sync.Mutex }

func (m *loggingMutex) Lock()   { m.inner.Lock() }
func (m *loggingMutex) Unlock() { m.inner.Unlock() }

type wrapped struct{ left, right loggingMutex }

func TestWrappers(t *testing.T) {
	var w wrapped
	w.left.Lock()
	w.right.Lock()
	w.right.Unlock()
	w.left.Unlock()
	nest(&w.right, &w.left)
}

type lazy struct {
	once sync.Once
	mu   sync.Mutex
}

func TestOnce(t *testing.T) {
	var l lazy
	func() {
		defer func() { recover() }()
		l.once.Do(func() {
			l.mu.Lock()
			l.mu.Unlock()
			panic("done all the same")
		})
	}()
	l.once = sync.Once{}
	l.mu.Lock()
	l.once.Do(func() {})
	l.mu.Unlock()
}

func TestUnnamed(t *testing.T) {
	a, b := new(sync.Mutex), new(sync.Mutex)
	lockA, lockB := a.Lock, b.Lock
	lockA()
	lockB()
	b.Unlock()
	a.Unlock()
	lockB()
	lockA()
	a.Unlock()
	b.Unlock()
}

var early, earlier sync.Mutex

var _ = func() bool {
	earlier.Lock()
	early.Lock()
	early.Unlock()
	earlier.Unlock()
	return true
}()

func TestLockedByAnInitialiser(t *testing.T) { nest(&early, &earlier) }
