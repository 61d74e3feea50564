//go:build !(amd64 || arm64) || !gc || lockorder_portable

package goruntime

import "unsafe"

const hasWalk = false

const noWalk = "goruntime: no assembly for this build"

func self() unsafe.Pointer      { panic(noWalk) }
func walk(*uintptr, int)        { panic(noWalk) }
func here(*Site) unsafe.Pointer { panic(noWalk) }
