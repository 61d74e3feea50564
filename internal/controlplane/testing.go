package controlplane

import (
	"context"
	"errors"
	"os"
	"strconv"
)

// A TB is a *testing.T or *testing.B. Naming testing.TB would compile the testing
// package into the demos.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Skip(args ...any)
	Error(args ...any)
	Fatal(args ...any)
}

// ForTest starts a plane that is closed when t ends. Without the programs it calls
// [Missing].
func ForTest(t TB) *Plane {
	t.Helper()
	p, err := Start(t.Context())
	if errors.Is(err, ErrNotInstalled) {
		Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

// Missing ends a test that lacks a program, with err saying how to install it. The
// test is skipped, or fails if $CI is true.
func Missing(t TB, err error) {
	t.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatal(err)
	}
	t.Skip(err)
}
