// Package watcher has the signatures of Sexton's.
package watcher

import "standin/context"

type Config[T any] struct{ Name string }

type Watcher[T any] struct{ out chan T }

func New[T any](Config[T]) *Watcher[T]                { return nil }
func (w *Watcher[T]) Kill()                           {}
func (w *Watcher[T]) Wait() error                     { return nil }
func (w *Watcher[T]) Changes() <-chan T               { return w.out }
func (w *Watcher[T]) Next(context.Context) (T, error) { return <-w.out, nil }

type Value[T any] struct{ last *Watcher[T] }

func (v *Value[T]) Watch(string) *Watcher[T] { return v.last }
