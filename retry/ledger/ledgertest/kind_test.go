package ledgertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/quirks"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A subject is a correct Kind for a provider, which a test then spoils.
type subject struct {
	ledger.Kind
	create func(context.Context, ledger.Resource) (string, error)
	cloud  *ledgertest.Provider
	right  ledger.Kind
}

func newSubject(seed uint64, kind int, faults ledgertest.Faults, q quirks.Quirks) *subject {
	cloud := ledgertest.NewProvider(seed)
	cloud.SetFaults(faults)
	quirks.Set(cloud, q)
	k := cloud.Kinds(time.Minute, 5*time.Minute)[kind]
	return &subject{k, cloud.Create, cloud, k}
}

func (s *subject) editListed(edit func(*ledger.Resource)) {
	s.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
		found, err := s.right.List(ctx, owner)
		for i := range found {
			edit(&found[i])
		}
		return found, err
	}
}

// deleteBy makes Delete go by a key that is not the token.
func (s *subject) deleteBy(key func(ledger.Resource) string) {
	s.Delete = func(ctx context.Context, r ledger.Resource) error {
		for _, other := range s.cloud.Resources("") {
			if key(other) == key(r) {
				return s.right.Delete(ctx, other)
			}
		}
		return ledger.ErrNotFound
	}
}

func TestKindPassesACorrectKindAndLeavesNothing(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			s := newSubject(seed, int(seed%3), ledgertest.Faults{
				Latency: 10 * time.Second, Lag: time.Minute, DeleteTakes: 2 * time.Minute,
				Throttle: 0.05, RetryAfter: time.Second,
			}, quirks.Quirks{ShortLabels: seed%2 == 0})
			s.Delete = func(ctx context.Context, r ledger.Resource) error {
				err := s.right.Delete(ctx, r)
				if errors.Is(err, ledger.ErrNotFound) {
					return fmt.Errorf("%w: %w", err, errors.New("404"))
				}
				return err
			}
			ledgertest.TestKind(t, s.Kind, s.create)
			assert.Empty(t, s.cloud.Resources(""))
		})
	}
}

func TestKindNamesEachMistake(t *testing.T) {
	for want, test := range map[string]struct {
		faults ledgertest.Faults
		quirks quirks.Quirks
		spoil  func(*subject)
		leaves bool
	}{
		"needs a Name":              {spoil: func(s *subject) { s.Settle = 0 }},
		"create failed":             {faults: ledgertest.Faults{LateCreate: 1, Lag: time.Minute}},
		"part of the list: that of": {quirks: quirks.Quirks{PageSize: 2}},
		"no Token":                  {quirks: quirks.Quirks{NoTags: 1}},
		"deleted or terminated":     {quirks: quirks.Quirks{Linger: time.Hour}},
		"must be deleted by hand":   {faults: ledgertest.Faults{LostDelete: 1}, leaves: true},
		"List panics":               {spoil: func(s *subject) { s.editListed(func(*ledger.Resource) { panic("nil") }) }},
		"Settle must cover":         {faults: ledgertest.Faults{Ghost: 1, GhostFor: 3 * time.Minute}, leaves: true},
		"Idempotent is set":         {spoil: func(s *subject) { s.Idempotent = true }},
		"no Owner":                  {spoil: func(s *subject) { s.editListed(func(r *ledger.Resource) { r.Owner = "" }) }},
		"for what create returned":  {spoil: func(s *subject) { s.editListed(func(r *ledger.Resource) { r.ID = "zones/a/" + r.ID }) }},
		"a token that is not":       {spoil: func(s *subject) { s.editListed(func(r *ledger.Resource) { r.Token = r.Token[:8] }) }},
		"not go by owner or name":   {spoil: func(s *subject) { s.deleteBy(func(r ledger.Resource) string { return r.Owner + r.Name }) }},
		"reuses the name or ID": {spoil: func(s *subject) {
			path := func(r ledger.Resource) string { return r.Owner + "/" + r.Name }
			s.create = func(ctx context.Context, r ledger.Resource) (string, error) {
				_, err := s.cloud.Create(ctx, r)
				return path(r), err
			}
			s.List = func(_ context.Context, owner string) ([]ledger.Resource, error) {
				found := s.cloud.Resources(owner)
				for i := range found {
					found[i].ID = path(found[i])
				}
				return found, nil
			}
			s.deleteBy(func(r ledger.Resource) string { return r.Owner + "/" + r.Name + fmt.Sprint(r.ID == "") })
		}},
		"encode the owner as create does": {spoil: func(s *subject) {
			s.create = func(ctx context.Context, r ledger.Resource) (string, error) {
				r.Owner = strings.ToLower(r.Owner)
				return s.cloud.Create(ctx, r)
			}
			s.deleteBy(func(r ledger.Resource) string { return r.Token })
		}},
		"there are duplicates": {spoil: func(s *subject) {
			s.create = func(ctx context.Context, r ledger.Resource) (string, error) {
				_, _ = s.cloud.Create(ctx, r)
				return s.cloud.Create(ctx, r)
			}
		}},
		"NotCreated for a timeout": {spoil: func(s *subject) {
			s.create = func(ctx context.Context, r ledger.Resource) (string, error) {
				id, _ := s.cloud.Create(ctx, r)
				time.Sleep(time.Second)
				return id, ledger.NotCreated(ctx.Err())
			}
		}},
		"not in a second": {spoil: func(s *subject) {
			s.create = func(ctx context.Context, r ledger.Resource) (string, error) {
				if time.Sleep(time.Second); ctx.Err() != nil {
					return "untagged", ctx.Err()
				}
				return s.cloud.Create(ctx, r)
			}
		}},
		"List hides a failure": {spoil: func(s *subject) {
			s.List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
				found, _ := s.right.List(ctx, owner)
				return found, nil
			}
		}},
		"when r.ID is empty": {spoil: func(s *subject) {
			s.Delete = func(ctx context.Context, r ledger.Resource) error {
				if r.ID == "" {
					return errors.New("missing parameter")
				}
				return s.right.Delete(ctx, r)
			}
		}},
		"gone, and should return nil or ErrNotFound, joined to no other": {spoil: func(s *subject) {
			s.Delete = func(ctx context.Context, r ledger.Resource) error {
				if err := s.right.Delete(ctx, r); err != nil {
					return errors.Join(err, errors.New("404"))
				}
				return nil
			}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSubject(1, 2, test.faults, test.quirks)
				if test.spoil != nil {
					test.spoil(s)
				}
				var mistakes []string
				ledgertest.CheckKind(t.Context(), s.Kind, s.create, func(m string) { mistakes = append(mistakes, m) })
				assert.Contains(t, strings.Join(mistakes, "\n"), want)
				assert.Equal(t, test.leaves, len(s.cloud.Resources("")) > 0)
			})
		})
	}
}

func TestProviderRemembersTokensAndThrottles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, r := t.Context(), ledger.Resource{Owner: "m", Kind: ledgertest.VM, Token: "t"}
		cloud := newSubject(1, 2, ledgertest.Faults{}, quirks.Quirks{TokenLife: 24 * time.Hour}).cloud
		first, err := cloud.Create(ctx, r)
		require.NoError(t, err)
		require.True(t, cloud.Reclaim(first))
		time.Sleep(23 * time.Hour)
		again, err := cloud.Create(ctx, r)
		require.NoError(t, err)
		assert.Equal(t, first, again)
		assert.Empty(t, cloud.Resources(""))
		time.Sleep(time.Hour)
		again, err = cloud.Create(ctx, r)
		require.NoError(t, err)
		assert.NotEqual(t, first, again)

		cloud.SetFaults(ledgertest.Faults{Throttle: 1, RetryAfter: time.Minute})
		_, err = cloud.Create(ctx, r)
		require.ErrorIs(t, err, ledgertest.ErrThrottled)
		delay, _ := retry.AfterDelay(err)
		assert.Equal(t, time.Minute, delay)
	})
}
