package ledger_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/boltstore"
)

// The files under testdata hold what users' stores hold, and must never be
// changed or made again. A new format gets a new folder.

func storedRecords(t *testing.T, version string) map[string]json.RawMessage {
	data, err := os.ReadFile(filepath.Join("testdata", version, "records.json"))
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

// makeRetirements leaves a record in every state that needs version 2.
func makeRetirements(r *fixture) {
	p := r.start()
	for _, owner := range []string{"finished", "replaced", "replaced"} {
		p.retire(p.create(owner, vm))
	}
	p.create("replaced", nic, vm)
	p.create("finished", vm)
	p.release("finished")
	advance(settle) // the retirements began with that release, and may end just after it

	r.failDeletes(ledger.ErrInUse)
	for _, owner := range []string{"retiring", "releasing"} {
		p.retire(p.create(owner, vm))
		p.create(owner, vm)
	}
	_ = p.stillReleasing("releasing", time.Second)
	p.crashDuring("crashed", vm, func(_ context.Context, res ledger.Resource) (string, error) {
		p.retire(res)
		advance(time.Second)
		return "", errDown
	})
}

func TestRecordsAreWrittenInTheOldestVersionThatHoldsThem(t *testing.T) {
	checkWritten(t, "v1", makeHistory)
	checkWritten(t, "v2", makeRetirements)
}

func TestVersion2IsRead(t *testing.T) {
	withFixture(t, func(r *fixture) {
		advance(2 * time.Minute) // the fixtures were made on this same clock
		for key, value := range storedRecords(t, "v2") {
			r.setRecord(key, value)
		}
		p := r.start()
		assert.Equal(r, []string{"crashed", "releasing", "replaced", "retiring"}, p.owners())
		res, err := p.try("replaced", vm, r.neverCalled)
		require.NoError(r, err)
		assert.Equal(r, ledger.Resource{Owner: "replaced", Kind: vm, Name: "main", Token: "7303ee60eb86b676c71b1d7e383d23da", ID: "vm-5"}, res)
		_, err = p.try("finished", vm, r.neverCalled)
		assert.ErrorIs(r, err, ledger.ErrReleased)

		advance(timeout + settle)
		assert.Empty(r, p.Report().Details)
		ids := make(map[string]bool)
		for _, res := range r.deleted() {
			ids[res.ID] = true
		}
		assert.Equal(r, map[string]bool{"": true, "vm-7": true, "vm-9": true, "vm-10": true}, ids)
	})
}

func TestCorruptRetirementDeletesNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		old := p.create("m", vm)
		p.retire(old)
		live := p.create("m", vm)
		good := r.record("test/m")
		for _, spoil := range []*strings.Replacer{
			strings.NewReplacer(old.Token, live.Token),
			strings.NewReplacer(old.Token, live.Token, `"generation":0`, `"generation":1`),
			strings.NewReplacer(old.Token+`","id"`, live.Token+`","id"`),
			strings.NewReplacer(`"generation":1`, `"generation":2`),
			strings.NewReplacer(`"version":2`, `"version":1`),
		} {
			r.setRecord("test/m", []byte(spoil.Replace(good)))
			assert.ErrorContains(r, p.Retire(r.ctx, live), "corrupt")
			advance(sweepEvery)
		}
		assert.Empty(r, r.deleted())
	})
}

func TestOwnersDoesNotDecodeTombstones(t *testing.T) {
	withFixture(t, func(r *fixture) {
		const owners = 200
		p := r.start()
		p.retire(p.create("0", vm))
		for i := range owners {
			p.tryRelease(strconv.Itoa(i))
		}
		advance(2 * settle)
		assert.Less(r, testing.AllocsPerRun(3, func() { assert.Empty(r, p.owners()) }), float64(owners/2))

		r.setRecord("test/7", []byte(strings.Replace(r.record("test/7"), `"owner":"7"`, `"owner":"8"`, 1)))
		advance(sweepEvery)
		assert.Equal(r, []string{"7"}, p.owners(), "once the sweep has found one to be corrupt")
	})
}

func checkWritten(t *testing.T, version string, makeRecords func(*fixture)) {
	withFixture(t, func(r *fixture) {
		makeRecords(r)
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
		for key, want := range storedRecords(t, version) {
			assert.JSONEq(r, mask(string(want)), mask(r.record(key)), key)
		}
	})
}

func TestVersion1IsRead(t *testing.T) {
	for name, load := range map[string]func(r *fixture) ledger.Store{
		"records": func(r *fixture) ledger.Store {
			for key, value := range storedRecords(t, "v1") {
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
