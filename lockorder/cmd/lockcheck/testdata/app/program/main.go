// Program misuses locks as $MISUSE says. It imports little, to build fast.
package main

import (
	"sync"
	"syscall"
	"time"
)

type store struct{ index, data sync.Mutex }

func (s *store) invert() {
	s.index.Lock()
	s.data.Lock()
	s.data.Unlock()
	s.index.Unlock()

	s.data.Lock()
	s.index.Lock()
	s.index.Unlock()
	s.data.Unlock()
}

func main() {
	s := new(store)
	switch what, _ := syscall.Getenv("MISUSE"); what {
	case "inversion":
		s.invert()
	case "relock":
		s.index.Lock()
		s.index.Lock()
	case "handover":
		s.index.Lock()
		time.AfterFunc(2*time.Second, s.index.Unlock)
		s.index.Lock()
	case "stuck":
		done := make(chan bool)
		s.index.Lock()
		go func() {
			s.index.Lock()
			close(done)
		}()
		<-done
	case "asleep":
		<-make(chan bool)
	case "leak":
		go leak()
	case "unlock":
		s.index.Unlock()
	}
	println("the end")
}

func leak() { <-make(chan bool) }
