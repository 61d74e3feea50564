//go:build lockorder_portable

package goruntime

const hasReadID = false

func readID() int64 { return parseID() }
