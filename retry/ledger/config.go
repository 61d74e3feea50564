package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/retry"
)

// Config describes a [Ledger]. ID, Store and Kinds are required.
type Config struct {
	// ID names the ledger. It is part of every token, so it must never change,
	// and no other ledger whose resources Kinds can list may have it, except
	// for replicas on the same Store. Ledgers with different IDs may share a
	// Store.
	ID    string
	Store Store

	// Kinds are in the order of creation. Deletes run in the reverse order.
	Kinds []Kind

	// Backoff spaces out retries after a failure of List, Delete or Store.
	Backoff retry.Backoff

	// Concurrency is the most Delete calls at once, and the most List calls. A
	// release that is only waiting does not count. Zero means 16.
	//
	// A call that fails with retry.After(d) goes on counting for d, against
	// calls of the same function of its kind. So a provider that throttles gets
	// at most Concurrency of them in each d. That holds for create functions
	// too, which otherwise have no limit.
	Concurrency int

	// SweepEvery is how often to list everything, to find resources that appeared
	// after their owner's release, and releases that another replica left unfinished.
	// Zero means 15 minutes.
	SweepEvery time.Duration

	// Retain is how long a released owner is remembered once the last of its
	// resources is known to be gone. A later Release or TryRelease waits for Settle
	// again, so keep it longer than the time between two calls. Zero means 30 days.
	Retain time.Duration
}

func (c Config) withDefaults() Config {
	c.Kinds = slices.Clone(c.Kinds)
	c.Concurrency = cmp.Or(c.Concurrency, 16)
	c.SweepEvery = cmp.Or(c.SweepEvery, 15*time.Minute)
	c.Retain = cmp.Or(c.Retain, 30*24*time.Hour)
	return c
}

func (c Config) check() error {
	switch {
	case c.ID == "":
		return errors.New("Config.ID is empty")
	case c.Store == nil:
		return errors.New("Config.Store is nil")
	case len(c.Kinds) == 0:
		return errors.New("Config.Kinds is empty")
	}
	for i, k := range c.Kinds {
		if problem := kindProblem(k, c.Kinds[:i]); problem != "" {
			return fmt.Errorf("Config.Kinds[%d].%s", i, problem)
		}
	}
	return cmp.Or(
		backoff.Negative("Config.Concurrency", c.Concurrency),
		backoff.Fields(c.Backoff).Check("Config.Backoff"),
		backoff.Negative("Config.SweepEvery", c.SweepEvery),
		backoff.Negative("Config.Retain", c.Retain),
	)
}

func kindProblem(k Kind, earlier []Kind) string {
	switch {
	case k.Name == "":
		return "Name is empty"
	case !utf8.ValidString(k.Name):
		return "Name is not UTF-8"
	case kindIndex(earlier, k.Name) >= 0:
		return fmt.Sprintf("Name is a duplicate: %q", k.Name)
	case k.List == nil:
		return "List is nil"
	case k.Delete == nil:
		return "Delete is nil"
	case k.Settle <= 0:
		return "Settle must be positive: set it to the longest that List can lag behind a call"
	case k.Timeout < 0:
		return "Timeout is negative"
	}
	return ""
}
