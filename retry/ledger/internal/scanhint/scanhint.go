// Package scanhint lets a ledger tell the stores of this module which values it will
// ignore, so that they need not copy those.
//
// The hint rides on the context, and not on a further method of the store, because a
// type that embeds a store and overrides Scan must still be called. A store that
// ignores the hint is only slower.
package scanhint

import "context"

type key struct{}

// WithSkip allows a Scan to leave out the values for which skip is true. Skip is
// quick, and keeps no reference to its argument, so a store may call it under a lock.
func WithSkip(ctx context.Context, skip func(value []byte) bool) context.Context {
	return context.WithValue(ctx, key{}, skip)
}

// Skip returns the function given to WithSkip, or one that is always false.
func Skip(ctx context.Context) func(value []byte) bool {
	if skip, ok := ctx.Value(key{}).(func([]byte) bool); ok {
		return skip
	}
	return func([]byte) bool { return false }
}
