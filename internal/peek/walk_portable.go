//go:build !(amd64 || arm64) || !gc || lockorder_portable

package peek

const hasWalk = false

func walk(*uintptr, int, int) uintptr { panic("peek: no frame pointers to walk") }
