// Package tomb has the signatures of gopkg.in/tomb.v2.
package tomb

import "standin/context"

type Tomb struct{ dying chan struct{} }

func WithContext(ctx context.Context) (*Tomb, context.Context) { return new(Tomb), ctx }

func (t *Tomb) Go(func() error)        {}
func (t *Tomb) Kill(error)             {}
func (t *Tomb) Wait() error            { return nil }
func (t *Tomb) Dying() <-chan struct{} { return t.dying }
func (t *Tomb) Dead() <-chan struct{}  { return t.dying }
