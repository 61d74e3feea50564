package kubestore_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/kubestore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// BenchmarkFleet gives each owner a NIC and a VM, scans the store, and then releases
// all the owners at once from a new ledger.
func BenchmarkFleet(b *testing.B) {
	for _, owners := range []int{500, 5000} {
		b.Run(fmt.Sprint("owners=", owners), func(b *testing.B) {
			c := startCluster(b)
			var requests atomic.Int64
			count := intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				requests.Add(1)
				return next.RoundTrip(r)
			})
			totals := map[string]float64{}
			measure := func(phase string, f func() error) {
				requests.Store(0)
				began := time.Now()
				require.NoError(b, f())
				totals[phase+"-s"] += time.Since(began).Seconds()
				totals[phase+"-requests"] += float64(requests.Load())
			}
			for b.Loop() {
				cloud := ledgertest.NewProvider(1)
				cfg := ledger.Config{ID: "bench", Store: kubestore.New(c.open(b, count), "bench"), Kinds: cloud.Kinds(time.Second, time.Minute)[1:]}
				measure("create", func() error {
					return withLedger(b.Context(), cfg, func(ctx context.Context, l *ledger.Ledger) error {
						return forEachOwner(owners, 64, func(owner string) error {
							if _, err := l.Create(ctx, owner, ledgertest.NIC, "eth0", cloud.Create); err != nil {
								return err
							}
							_, err := l.Create(ctx, owner, ledgertest.VM, "main", cloud.Create)
							return err
						})
					})
				})
				require.Len(b, cloud.Resources(""), 2*owners)
				measure("scan", func() error {
					keys, err := scan(b.Context(), cfg.Store)
					require.Len(b, keys, owners)
					return err
				})
				measure("release", func() error {
					return withLedger(b.Context(), cfg, func(ctx context.Context, l *ledger.Ledger) error {
						return forEachOwner(owners, owners, func(owner string) error { return l.Release(ctx, owner) })
					})
				})
				require.Empty(b, cloud.Resources(""))
			}
			for unit, total := range totals {
				b.ReportMetric(total/float64(b.N), unit)
			}
		})
	}
}
