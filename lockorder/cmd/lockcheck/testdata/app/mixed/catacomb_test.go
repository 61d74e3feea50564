package mixed

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/sexton/sexton/catacomb"
)

func TestStopUnderLock(t *testing.T) {
	var mu sync.Mutex
	var c catacomb.Catacomb
	err := catacomb.Invoke(context.Background(), catacomb.Plan{Site: &c, Name: "loop", Work: func(ctx context.Context) error {
		mu.Lock()
		mu.Unlock()
		<-ctx.Done()
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	time.Sleep(5 * time.Millisecond)
	mu.Lock()
	defer mu.Unlock()
	c.Kill()
	c.Wait()
}

func TestWaitUnderHandedOverLock(t *testing.T) {
	var mu sync.Mutex
	var c catacomb.Catacomb
	mu.Lock()
	time.AfterFunc(300*time.Millisecond, mu.Unlock)
	err := catacomb.Invoke(context.Background(), catacomb.Plan{Site: &c, Name: "loop", Work: func(ctx context.Context) error {
		mu.Lock()
		mu.Unlock()
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	time.Sleep(20 * time.Millisecond)
	c.Wait()
}
