// Package quirks has the faults of a ledgertest.Provider that only test the ledger and
// ledgertest.TestKind. Code that uses a ledger need do nothing about them, so they are
// not public.
package quirks

import (
	"strings"
	"sync/atomic"
	"time"
)

// Quirks adds to ledgertest.Faults. Each float64 is a probability per call.
type Quirks struct {
	Panic float64 // a List or Delete panics

	// ShortLabels stores an owner's name in lower case and cut to 63 bytes, so
	// List may take two owners for one.
	ShortLabels bool

	// TokenLife makes every create idempotent, for that long after its resource
	// has gone: a repeat returns the old ID.
	TokenLife time.Duration

	// The rest are mistakes that a provider invites a Kind to make.

	PageSize int           // List returns only that many, and no error; 0 is all
	NoTags   float64       // List returns only IDs
	Linger   time.Duration // List has a resource for that long after it has gone
}

// Label returns an owner's name as the provider stores it.
func (q Quirks) Label(owner string) string {
	if q.ShortLabels {
		return strings.ToLower(owner[:min(len(owner), 63)])
	}
	return owner
}

// A Handle is what a Provider embeds. It exports nothing, because whatever it exported
// would be public API.
type Handle struct{ current atomic.Pointer[Quirks] }

func (h *Handle) quirksHandle() *Handle { return h }

type provider interface{ quirksHandle() *Handle }

// Set sets the quirks of p's calls that start from now on.
func Set(p provider, q Quirks) { p.quirksHandle().current.Store(&q) }

// Of returns p's quirks.
func Of(p provider) Quirks {
	if q := p.quirksHandle().current.Load(); q != nil {
		return *q
	}
	return Quirks{}
}
