//go:build !(amd64 || arm64) || !gc || lockorder_portable

package goruntime

import "unsafe"

const hasWalk = false

func self() unsafe.Pointer       { return nil }
func walk(*uintptr, int)         {}
func here(*Site) unsafe.Pointer  { return nil }
func above(*Site) unsafe.Pointer { return nil }
