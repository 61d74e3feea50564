//go:build !lockorder_portable

package goruntime

import "github.com/petermattis/goid"

const hasReadID = true

func readID() int64 { return goid.Get() }
