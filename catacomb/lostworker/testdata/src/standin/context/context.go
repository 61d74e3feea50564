// Package context stands in for the real one, which is slow to load from source.
package context

type Context interface {
	Deadline() (int, bool)
	Done() <-chan struct{}
	Err() error
}

func Background() Context                      { return nil }
func WithCancel(ctx Context) (Context, func()) { return ctx, func() {} }
func WithValue(ctx Context, k, v any) Context  { return ctx }
func WithoutCancel(ctx Context) Context        { return ctx }
