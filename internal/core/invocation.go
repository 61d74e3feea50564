package core

import (
	"context"
)

// An Invocation, passed to catacomb.Invoke as its context, asks for more than
// a Plan can. It does not apply to the contexts derived from it.
//
// The callbacks are called with no lock of the catacomb held. They must not
// block or run user code.
type Invocation struct {
	context.Context

	// Self is the worker around the catacomb, whose Report stands for it.
	Self Worker

	// Hold keeps the catacomb alive after Work has returned nil, and keeps its
	// Defers and its death waiting for Scope.Release. An Invoke that fails
	// releases it.
	Hold bool

	// OnDying is called once, by whichever goroutine starts the dying.
	// It is not called if the site was killed before Invoke.
	OnDying func()

	// OnDead makes the catacomb supervised: the context's catacomb, which must
	// be held, shows it and waits for it, but neither kills it nor fails with
	// it. OnDead gets the result of Wait, on a goroutine of its own. It is called
	// even if Invoke fails, unless the site was killed or invoked before.
	OnDead func(error)

	// Scope is set by Invoke, before anything runs.
	Scope Scope
}
