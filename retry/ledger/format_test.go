package ledger_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/boltstore"
)

// The files under testdata/v1 hold what users' stores hold, and must never be
// changed or made again. A new format gets a new folder.

func version1Records(t *testing.T) map[string]json.RawMessage {
	data, err := os.ReadFile("testdata/v1/records.json")
	require.NoError(t, err)
	var records map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &records))
	return records
}

const oddText = "/srv/\xff\xfe"

func returns(id string) createFunc {
	return func(context.Context, ledger.Resource) (string, error) { return id, nil }
}

// makeHistory leaves a record in every state, as it did for the fixtures.
func makeHistory(r *fixture) {
	p := r.start()
	p.create("finished", vm)
	p.release("finished")
	p.create("live", subnet, nic, vm)
	_, _ = p.try("unknown", vm, fails(errDown))
	_, err := p.Create(r.ctx, oddText, vm, "base64:", returns(oddText))
	require.NoError(r, err)

	r.createOutsideLedger(p.create("releasing", nic))
	r.failDeletes(ledger.ErrInUse)
	_ = p.stillReleasing("releasing", time.Second)
	p.crashDuring("crashed", vm, fails(errDown))
}

func TestRecordsAreWrittenInVersion1(t *testing.T) {
	withFixture(t, func(r *fixture) {
		makeHistory(r)
		// The nonce is random, and the format does not depend on how passes are timed.
		unstable := regexp.MustCompile(`"nonce": ?"\w+"|"2000-[0-9T:.-]+Z"`)
		mask := func(record string) string {
			return unstable.ReplaceAllStringFunc(record, func(s string) string {
				if strings.HasPrefix(s, `"nonce"`) {
					return `"nonce":""`
				}
				return `"a time"`
			})
		}
		for key, want := range version1Records(t) {
			assert.JSONEq(r, mask(string(want)), mask(r.record(key)), key)
		}
	})
}

func TestVersion1IsRead(t *testing.T) {
	for name, load := range map[string]func(r *fixture) ledger.Store{
		"records": func(r *fixture) ledger.Store {
			for key, value := range version1Records(t) {
				r.setRecord(key, value)
			}
			return r.store
		},
		"bolt file": func(r *fixture) ledger.Store {
			dir := r.TempDir()
			require.NoError(r, os.CopyFS(dir, os.DirFS("testdata/v1")))
			store, err := boltstore.Open(filepath.Join(dir, "ledger.db"))
			require.NoError(r, err)
			r.Cleanup(func() { assert.NoError(r, store.Close()) })
			return store
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				advance(2 * time.Minute) // the fixtures were made on this same clock
				r.cfg.Store = load(r)
				p := &process{r: r, Ledger: ledger.New(r.cfg)}
				require.NoError(r, r.start().root.Add(p.Ledger))
				assert.Equal(r, []string{oddText, "crashed", "live", "releasing", "unknown"}, p.owners())

				res, err := p.try("live", nic, r.neverCalled)
				require.NoError(r, err)
				assert.Equal(r, ledger.Resource{Owner: "live", Kind: nic, Name: "main", Token: "62d0605c283395f51a004c253304faf5", ID: "nic-3"}, res)
				res, err = p.Create(r.ctx, oddText, vm, "base64:", r.neverCalled)
				require.NoError(r, err)
				assert.Equal(r, oddText, res.ID)
				_, err = p.try("finished", vm, r.neverCalled)
				assert.ErrorIs(r, err, ledger.ErrReleased)

				assert.ErrorContains(r, p.stillReleasing("crashed", timeout-time.Second), `a create of vm "main" to settle`)
				assert.NotContains(r, p.owners(), "releasing", "its release was resumed")
				var ids []string
				for _, res := range r.deleted() {
					ids = append(ids, res.ID)
				}
				assert.Subset(r, ids, []string{"nic-5", "nic-6"})
			})
		})
	}
}

func TestUnusableRecordIsAnErrorForItsOwnerAndDeletesNothing(t *testing.T) {
	replace := func(old, new string) func(string) string {
		return func(record string) string { return strings.Replace(record, old, new, 1) }
	}
	for name, test := range map[string]struct {
		spoil func(string) string
		want  string
	}{
		"newer":             {replace(`"version":1`, `"version":3`), "format version 3, newer"},
		"needless version":  {replace(`"version":1`, `"version":2`), "corrupt"},
		"newer and unalike": {func(string) string { return `{"version":7,"resources":3}` }, "format version 7, newer"},
		"no version":        {replace(`"version":1,`, ``), "corrupt"},
		"empty":             {func(string) string { return "" }, "corrupt"},
		"null":              {func(string) string { return "null" }, "corrupt"},
		"cut short":         {func(s string) string { return s[:len(s)/2] }, "corrupt"},
		"trailing data":     {func(s string) string { return s + "}" }, "corrupt"},
		"unknown field":     {replace(`"returned"`, `"retvrned"`), "corrupt"},
		"another owner's":   {replace(`"owner":"m"`, `"owner":"other"`), "corrupt"},
		"wrong token":       {replace(`"name":"main"`, `"name":"nain"`), "wrong token"},
		"bad base64":        {replace(`"vm-1"`, `"base64:!"`), "corrupt"},
		"no deadline":       {replace(`"returned"`, `"pending":[{}],"returned"`), "no deadline"},
		"finished alone":    {replace(`"released"`, `"finished"`), "no release"},
		"unknown kind":      {replace(`"resources":[`, `"resources":[{"kind":"disk","token":"t","extra":true},`), `kind "disk"`},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(r *fixture) {
				p := r.start()
				p.create("m", vm)
				p.create("other", vm)
				_ = p.stillReleasing("m", time.Millisecond)
				spoilt := test.spoil(r.record("test/m"))
				r.setRecord("test/m", []byte(spoilt))

				for _, p := range []*process{p, r.start()} { // met in mid-release, and at the start
					advance(time.Second)
					assert.ErrorContains(r, p.Release(r.ctx, "m"), test.want)
					_, err := p.try("m", nic, r.neverCalled)
					assert.ErrorContains(r, err, test.want)
					assert.Contains(r, p.Report().Details["unusable"], "m")
					assert.Equal(r, []string{"m", "other"}, p.owners())
				}
				advance(sweepEvery)
				assert.Empty(r, r.deleted())
				assert.Equal(r, spoilt, r.record("test/m"))
				assert.Contains(r, r.logged(), "found records that cannot be used")
				p.release("other")
			})
		})
	}
}
