// Package ledger has the signatures of Sexton's.
package ledger

type Ledger struct{}

func New() *Ledger                   { return nil }
func (*Ledger) Kill()                {}
func (*Ledger) Wait() error          { return nil }
func (*Ledger) Create(string) error  { return nil }
func (*Ledger) Release(string) error { return nil }
