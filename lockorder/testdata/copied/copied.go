// Package copied copies each kind of lock, for go vet to find.
package copied

import "github.com/sexton/sexton/lockorder"

func Mutex(lockorder.Mutex)              {}
func MutexOf(lockorder.MutexOf[int])     {}
func RWMutex(lockorder.RWMutex)          {}
func RWMutexOf(lockorder.RWMutexOf[int]) {}
