// Package tomb has the signatures of gopkg.in/tomb.v2.
package tomb

type Tomb struct{ dying chan struct{} }

func (t *Tomb) Go(func() error)        {}
func (t *Tomb) Kill(error)             {}
func (t *Tomb) Wait() error            { return nil }
func (t *Tomb) Dying() <-chan struct{} { return t.dying }
