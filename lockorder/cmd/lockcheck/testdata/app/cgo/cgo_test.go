package cgo

import "testing"

func TestThroughC(t *testing.T) { invert() }
