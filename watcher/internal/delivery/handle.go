package delivery

// A Handle is what a watcher.Sink embeds, to lead to its Sink. It exports nothing, because
// whatever it exported would be public API.
type Handle[T any] struct{ sink *Sink[T] }

func (h *Handle[T]) deliverySink() *Sink[T] { return h.sink } //nolint:unused // SinkOf calls it, through a generic interface

// NewHandle returns a handle for s.
func NewHandle[T any](s *Sink[T]) Handle[T] { return Handle[T]{s} }

// SinkOf returns the Sink of a watcher.Sink, or nil if no watcher made it.
func SinkOf[T any](out interface{ deliverySink() *Sink[T] }) *Sink[T] { return out.deliverySink() }
