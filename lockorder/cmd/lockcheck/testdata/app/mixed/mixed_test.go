package mixed

import (
	"sync"
	"testing"

	"github.com/sexton/sexton/lockorder"
)

type service struct {
	checked, checked2 lockorder.Mutex
	plain, plain2     sync.Mutex
}

func (s *service) invertChecked() {
	s.checked.Lock()
	s.checked2.Lock()
	s.checked2.Unlock()
	s.checked.Unlock()

	s.checked2.Lock()
	s.checked.Lock()
	s.checked.Unlock()
	s.checked2.Unlock()
}

func TestLibraryLocks(t *testing.T) { new(service).invertChecked() }

func TestLibraryRelock(t *testing.T) {
	s := new(service)
	s.checked.Lock()
	s.checked.Lock()
}

func TestOwnHandler(t *testing.T) {
	count := 0
	defer lockorder.SetHandler(func(lockorder.Violation) { count++ })()
	if new(service).invertChecked(); count != 1 {
		t.Errorf("%d violations", count)
	}
}

func TestPlainLocks(t *testing.T) {
	var s service
	s.plain.Lock()
	s.plain2.Lock()
	s.plain2.Unlock()
	s.plain.Unlock()

	s.plain2.Lock()
	s.plain.Lock()
	s.plain.Unlock()
	s.plain2.Unlock()
}

func TestOneOfEach(t *testing.T) {
	var s service
	s.plain.Lock()
	s.checked.Lock()
	s.checked.Unlock()
	s.plain.Unlock()

	s.checked.Lock()
	s.plain.Lock()
	s.plain.Unlock()
	s.checked.Unlock()
}
