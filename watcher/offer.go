package watcher

import "github.com/sexton/sexton/watcher/internal/offer"

// An offerer is a Sink of any type.
type offerer interface {
	offer(event any, abort <-chan struct{}) (bool, error)
}

func (s *Sink[T]) offer(event any, abort <-chan struct{}) (bool, error) {
	return s.send(*event.(*T), abort)
}

func init() {
	offer.Send = func(sink, event any, abort <-chan struct{}) (bool, error) {
		return sink.(offerer).offer(event, abort)
	}
}
