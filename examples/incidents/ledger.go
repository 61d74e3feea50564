package main

import (
	"context"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// Indexes into the kinds of a simulated provider: subnet, NIC, VM.
const (
	nicKind = 1
	vmKind  = 2
)

// withLedger runs work with a new ledger on an empty store.
func withLedger(ctx context.Context, kinds []ledger.Kind, work func(context.Context, *ledger.Ledger) error) error {
	log, _ := newLog()
	return catacomb.Run(catacomb.WithLogger(ctx, log), "provider", func(ctx context.Context, c *catacomb.Catacomb) error {
		resources := ledger.New(ledger.Config{ID: "incidents", Store: new(ledgertest.Store), Kinds: kinds, Backoff: retry.Backoff{Max: time.Second}})
		if err := c.Add(resources); err != nil {
			return err
		}
		return work(ctx, resources)
	})
}
