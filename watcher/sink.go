package watcher

import "github.com/sexton/sexton/watcher/internal/delivery"

// A Sink takes the events of one run of a [Source]. Its methods are safe for
// concurrent use, and do nothing once that run has been cancelled or has returned.
type Sink[T any] struct {
	sinkHandle[T]
}

type sinkHandle[T any] = delivery.Handle[T]

// Send passes an event to the reader. Unless the watcher has a [Config.Merge], it
// waits until the reader has taken it.
//
// An error means that the event was not sent and the source should return.
func (s *Sink[T]) Send(event T) error {
	_, err := delivery.SinkOf(s).Send(event, nil)
	return err
}

// Heartbeat says that the source is alive, though it has no new event.
// See [Config.MaxSilence]. A source that may have nothing to send for long should call
// it once it has connected, or its reader is reported as waiting for a first event.
func (s *Sink[T]) Heartbeat() { delivery.SinkOf(s).Heartbeat() }
