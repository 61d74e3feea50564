// This program waits behind one slow holder, and then for ever behind another.
package main

import (
	"fmt"
	"time"

	"github.com/sexton/sexton/lockorder"
)

func main() {
	lockorder.SetLongWait(20 * time.Millisecond)
	reported := make(chan struct{}, 10)
	lockorder.SetHandler(func(v lockorder.Violation) {
		fmt.Println(v.Kind)
		reported <- struct{}{}
	})
	var mu lockorder.Mutex
	mu.Lock()
	for range 2 {
		go func() {
			mu.Lock()
			select {}
		}()
	}
	<-reported
	time.Sleep(100 * time.Millisecond)
	mu.Unlock()
	select {}
}
