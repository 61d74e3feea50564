package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// A Resource is something outside the process, such as a VM or a DNS record.
type Resource struct {
	Owner string // whose release deletes it
	Kind  string // the name of its Kind
	Name  string // unique among its owner's resources of that kind
	Token string // 32 hex digits, fixed by the ledger's ID, Owner, Kind and Name until it is retired
	ID    string // the provider's name for it; empty until that is known
}

// UUID returns the token with the hyphens of a UUID, for a provider that wants one as
// a request's ID. It is empty if r has no token of a ledger's.
func (r Resource) UUID() string {
	t := r.Token
	if len(t) != 32 {
		return ""
	}
	return t[:8] + "-" + t[8:12] + "-" + t[12:16] + "-" + t[16:20] + "-" + t[20:]
}

// A Kind tells a ledger how to find and delete one type of resource. Its
// functions are called concurrently, and must return when their context ends. A
// panic in one is a failure of that call. One that the provider throttles should
// return a retry.After: see [Config.Concurrency].
//
// Package ledgertest checks a Kind against its provider.
type Kind struct {
	// Name is stored in records and is part of every token, so it must not
	// change while resources of the kind exist.
	Name string

	// List returns the resources tagged with this ledger's ID and with owner,
	// or with any owner if that is empty. It fills in Owner, Token and ID.
	// If it cannot get the whole list it must return an error. A resource
	// with no Token makes the call a failure. One that is gone must be left
	// out, even if the provider still shows it.
	List func(ctx context.Context, owner string) ([]Resource, error)

	// Delete asks for the removal of the resource that carries r.Token, and
	// of no other: where names or IDs recur, put the token in the name or
	// check the tag. It is called repeatedly, also for what is already gone,
	// and need not wait for the removal. If the outcome of a create is
	// unknown, r.ID is empty: delete by the token, or return [ErrNotFound].
	// Never go by r.Owner and r.Name alone, which a retired resource shares
	// with its replacement. For a resource that was listed but never
	// recorded, r.Name is whatever List gave.
	Delete func(ctx context.Context, r Resource) error

	// Settle is the longest time from the end of a call until every List
	// shows its effect, plus the clock skew between replicas. It is required.
	Settle time.Duration

	// Timeout ends the context of each create, List and Delete. After a crash
	// during a create, the ledger waits for what is left of it, and then
	// Settle. Zero means 10 minutes.
	Timeout time.Duration

	// Idempotent says that two creates with one token make one resource, so
	// a failed create may be repeated without waiting for it to settle.
	Idempotent bool
}

func (k Kind) timeout() time.Duration { return cmp.Or(k.Timeout, 10*time.Minute) }

// token derives a resource's token, once its name has been retired generation times.
// Providers hold these as tags, so the derivation can never change.
func token(ledger, owner, kind, name string, generation int) string {
	parts := append(make([]string, 0, 5), ledger, owner, kind, name)
	if generation > 0 {
		parts = append(parts, strconv.Itoa(generation))
	}
	buf := make([]byte, 0, 128)
	for _, part := range parts {
		buf = binary.BigEndian.AppendUint64(buf, uint64(len(part)))
		buf = append(buf, part...)
	}
	sum := sha256.Sum256(buf)
	return hex.EncodeToString(sum[:16])
}

// describe names r for a log or an error that has already named its owner.
func describe(r Resource) string {
	return fmt.Sprintf("%s %q", r.Kind, cmp.Or(r.Name, r.ID, r.Token))
}

// kindIndex returns where the named kind is in kinds, or -1.
func kindIndex(kinds []Kind, name string) int {
	return slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name })
}
