package graph_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

func TestWaitCycle(t *testing.T) {
	type (
		access  = graph.Access
		waiters = []graph.Waiter
	)
	a, b, c := access{Lock: 1}, access{Lock: 2}, access{Lock: 3}
	readA := access{Lock: 1, Mode: graph.Read}
	half := access{Lock: 9, Weight: 1, Size: 2}
	waiter := func(wants access, holds ...access) graph.Waiter {
		return graph.Waiter{Wants: wants, Holds: holds}
	}

	for name, test := range map[string]struct {
		waiters waiters
		want    []int
	}{
		"two":                 {waiters{waiter(b, a), waiter(a, b)}, []int{0, 1}},
		"three, in order":     {waiters{waiter(b, a), waiter(a, c), waiter(c, b)}, []int{0, 2, 1}},
		"a chain":             {waiters{waiter(b, a), waiter(c, b)}, nil},
		"beside a cycle":      {waiters{waiter(a), waiter(b, a), waiter(a, b)}, nil},
		"itself":              {waiters{waiter(a, a)}, nil},
		"readers":             {waiters{waiter(readA, b), waiter(b, readA)}, nil},
		"readers, and writer": {waiters{waiter(readA, b), waiter(b, readA), waiter(a)}, []int{0, 2, 1}},
		"two upgrades":        {waiters{waiter(a, readA), waiter(a, readA)}, []int{0, 1}},
		"semaphore with room": {waiters{waiter(half, a), waiter(a, half)}, nil},
		"semaphore, full":     {waiters{waiter(half, a), waiter(a, half), waiter(a, half)}, []int{0, 1}},
		"semaphore, one free": {waiters{waiter(half, a), waiter(a, half), waiter(b, half)}, nil},
		"semaphore alone":     {waiters{waiter(half, half), waiter(half, half)}, nil},
		"group": {
			waiters{{Awaits: 7, Holds: []access{a}}, {Wants: a, Groups: []uintptr{8, 7}}}, []int{0, 1},
		},
		"another group": {
			waiters{{Awaits: 7, Holds: []access{a}}, {Wants: a, Groups: []uintptr{8}}}, nil,
		},
		"groups alone": {
			waiters{{Awaits: 7, Groups: []uintptr{8}}, {Awaits: 8, Groups: []uintptr{7}}}, nil,
		},
	} {
		assert.Equal(t, test.want, graph.WaitCycle(test.waiters), name)
	}
}
