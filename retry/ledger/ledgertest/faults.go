package ledgertest

import (
	"errors"
	"time"

	"github.com/sexton/sexton/retry/ledger/internal/quirks"
)

// ErrQuota is the error of a create that [Faults.Quota] refuses. It comes marked
// with [ledger.NotCreated].
var ErrQuota = errors.New("quota exceeded")

// ErrThrottled is the error of a call that [Faults.Throttle] refuses. That of a create
// comes marked with [ledger.NotCreated].
var ErrThrottled = errors.New("too many requests")

var errUnavailable = errors.New("service unavailable")

// Faults says how a [Provider] misbehaves. Each float64 is a probability per
// call, from 0 to 1. The zero value is a provider that is instant and reliable.
type Faults struct {
	// Latency is the longest that a call takes, unless it hangs. Most calls
	// are much quicker. A List describes the moment at which it started.
	Latency time.Duration

	// Lag is the longest from a call's end until it has taken effect and every
	// List shows that. Meanwhile Lists disagree. A Settle of at least Lag is
	// therefore long enough, except for Ghost.
	Lag time.Duration

	Hang       float64 // a call blocks until its context ends; a create may still take effect
	Fail       float64 // a call fails and has no effect
	LateCreate float64 // a create times out, and takes effect afterwards
	Quota      float64 // a create is refused with ErrQuota

	FalseNotFound float64 // a Delete says "not found" about something that exists
	LostDelete    float64 // a Delete returns nil and does nothing

	// Ghost is the chance that a new resource is hidden from List and Delete
	// for GhostFor, although it exists and keeps others in use.
	Ghost    float64
	GhostFor time.Duration

	// Throttle is the chance that a call is refused with ErrThrottled, marked
	// with retry.After(RetryAfter).
	Throttle   float64
	RetryAfter time.Duration

	// RetriedCreate is the chance that a create takes effect but times out, and
	// is then sent again and refused. The error joins the timeout and ErrQuota.
	RetriedCreate float64

	// DeleteTakes is how long a resource stays after its Delete, before Lag.
	DeleteTakes time.Duration
}

// behavior is all that decides how one call goes.
type behavior struct {
	Faults
	quirks.Quirks
}
