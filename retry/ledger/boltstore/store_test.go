package boltstore_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/boltstore"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// writerEnv makes the test binary a second process, which counts in the store at
// that path until it is killed.
const writerEnv = "BOLTSTORE_TEST_WRITER"

func TestMain(m *testing.M) {
	if path := os.Getenv(writerEnv); path != "" {
		fmt.Fprintln(os.Stderr, count(path))
		os.Exit(1)
	}
	catacombtest.Main(m)
}

func count(path string) error {
	fmt.Println(0)
	s, err := boltstore.Open(path)
	if err != nil {
		return err
	}
	for n := 1; ; n++ {
		e, err := s.Get(context.Background(), "n")
		if err != nil {
			return err
		}
		if err := s.Swap(context.Background(), "n", e.Rev, []byte(strconv.Itoa(n))); err != nil {
			return err
		}
		fmt.Println(n)
	}
}

// startWriter returns once the writer has acknowledged n writes. The function
// that it returns kills the writer, and gives the last one acknowledged.
func startWriter(t *testing.T, path string, n int) (kill func() int) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), writerEnv+"="+path)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(out)
	kill = sync.OnceValue(func() int {
		_ = cmd.Process.Kill()
		for lines.Scan() {
			n++
		}
		_ = cmd.Wait()
		return n
	})
	t.Cleanup(func() { kill() })
	for range n + 1 {
		require.True(t, lines.Scan(), "the writer ended")
	}
	return kill
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }

func open(t *testing.T, path string) *boltstore.Store {
	t.Helper()
	s, err := boltstore.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func get(t *testing.T, s ledger.Store, key string) ledger.Entry {
	t.Helper()
	e, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	return e
}

// fill writes n keys at once.
func fill(t *testing.T, s ledger.Store, n int) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { assert.NoError(t, s.Swap(t.Context(), strconv.Itoa(i), 0, make([]byte, 200))) })
	}
	wg.Wait()
}

// raw runs f in a transaction on the file itself.
func raw(t *testing.T, path string, f func(*bolt.Tx) error) {
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(f))
	require.NoError(t, db.Close())
}

func TestConformance(t *testing.T) {
	ledgertest.TestStore(t, func(t *testing.T) ledger.Store { return open(t, newPath(t)) })
}

func TestRevisionsAreNotReusedAfterReopening(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	require.NoError(t, s.Swap(t.Context(), "k", 0, []byte("v")))
	first := get(t, s, "k").Rev
	require.NoError(t, s.Swap(t.Context(), "k", first, nil))
	require.NoError(t, s.Close())

	s = open(t, path)
	require.NoError(t, s.Swap(t.Context(), "k", 0, []byte("v")))
	assert.Greater(t, get(t, s, "k").Rev, first)
}

func TestSecondProcessIsRefused(t *testing.T) {
	path := newPath(t)
	kill := startWriter(t, path, 1)
	synctest.Test(t, func(t *testing.T) { // spares the wait for the lock
		_, err := boltstore.Open(path)
		assert.ErrorContains(t, err, "in use by another process")
		assert.ErrorContains(t, err, path)
	})
	kill()
	open(t, path)
}

func TestAcknowledgedWritesSurviveAKill(t *testing.T) {
	for _, after := range []int{0, 0, 1, 20} { // at 0 it is creating the file
		path := newPath(t)
		acknowledged := startWriter(t, path, after)()
		stored, _ := strconv.Atoi(string(get(t, open(t, path), "n").Value))
		assert.Contains(t, []int{acknowledged, acknowledged + 1}, stored)
	}
}

func TestCrashDuringCreationLeavesNothingInTheWay(t *testing.T) {
	path := newPath(t)
	require.NoError(t, os.WriteFile(path+".draft-123", []byte("half a page"), 0o600))
	require.NoError(t, os.WriteFile(path+".draft-notes", nil, 0o600))
	open(t, path)
	files, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	assert.Equal(t, []string{path, path + ".draft-notes"}, files)
}

func TestOneOfRacingCreatorsGetsTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		opened := make(chan *boltstore.Store, 4)
		var wg sync.WaitGroup
		for range cap(opened) {
			wg.Go(func() {
				if s, err := boltstore.Open(path); err == nil {
					opened <- s
				} else {
					assert.ErrorContains(t, err, "in use")
				}
			})
		}
		wg.Wait()
		require.Len(t, opened, 1)
		assert.NoError(t, (<-opened).Close())
	})
}

func TestBadFileIsRefusedAndLeftUntouched(t *testing.T) {
	goodPath := newPath(t)
	s := open(t, goodPath)
	fill(t, s, 300)
	require.NoError(t, s.Close())
	good, err := os.ReadFile(goodPath)
	require.NoError(t, err)
	page := os.Getpagesize()

	for _, test := range []struct {
		name, want string
		content    []byte
		edit       func(*bolt.Tx) error
	}{
		{name: "empty", want: "empty"},
		{name: "cut in the first page", want: "truncated", content: good[:100]},
		{name: "cut after one page", want: "truncated", content: good[:page]},
		{name: "cut after the meta pages", want: "truncated", content: good[:2*page]},
		{name: "cut in the data", want: "truncated", content: good[:5*page]},
		{name: "one byte short", want: "truncated", content: good[:len(good)-1]},
		{name: "data zeroed", want: "damaged", content: append(good[:2*page:2*page], make([]byte, len(good)-2*page)...)},
		{name: "text", want: "not a ledger store", content: []byte(strings.Repeat("machines: 3\n", 4000))},
		{name: "another program's database", want: "not a ledger store", edit: func(tx *bolt.Tx) error {
			_, err := tx.CreateBucket([]byte("entries"))
			return err
		}},
		{name: "newer format", want: "upgrade", content: good, edit: func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("sexton.ledger")).Put([]byte("format"), []byte("2"))
		}},
		{name: "entry without a revision", want: "damaged", content: good, edit: func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("entries")).Put([]byte("k"), []byte("v"))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := newPath(t)
			require.NoError(t, os.WriteFile(path, test.content, 0o600))
			if test.edit != nil {
				raw(t, path, test.edit)
			}
			before, err := os.ReadFile(path)
			require.NoError(t, err)

			for range 2 { // the first failure must not keep the lock
				_, err = boltstore.Open(path)
				require.ErrorContains(t, err, path)
				assert.Contains(t, strings.ReplaceAll(err.Error(), path, ""), test.want)
			}
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.True(t, string(before) == string(after), "the file changed")
		})
	}
}

func TestBadPathIsAnError(t *testing.T) {
	_, err := boltstore.Open("")
	assert.ErrorContains(t, err, "path is empty")
	_, err = boltstore.Open(t.TempDir())
	assert.ErrorContains(t, err, "not a regular file")
	_, err = boltstore.Open(filepath.Join(t.TempDir(), "missing", "ledger.db"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestConcurrentWritesShareTransactions(t *testing.T) {
	const writes = 1000
	path := newPath(t)
	s := open(t, path)
	fill(t, s, writes)
	require.NoError(t, s.Close())
	raw(t, path, func(tx *bolt.Tx) error {
		assert.Less(t, tx.ID(), writes/2)
		return nil
	})
}

func TestBadKeyFailsOnlyItsOwnWrite(t *testing.T) {
	s := open(t, newPath(t))
	var wg sync.WaitGroup
	wg.Go(func() { fill(t, s, 50) })
	for _, key := range []string{"", strings.Repeat("k", bolt.MaxKeySize+1)} {
		assert.ErrorContains(t, s.Swap(t.Context(), key, 0, []byte("v")), "a key must have")
	}
	wg.Wait()
}

func TestClosedStoreGivesErrors(t *testing.T) {
	s := open(t, newPath(t))
	require.NoError(t, s.Close())
	_, err := s.Get(t.Context(), "k")
	assert.Error(t, err)
	assert.ErrorContains(t, s.Swap(t.Context(), "k", 0, []byte("v")), "closed")
	var scanErr error
	for _, scanErr = range s.Scan(t.Context(), "") {
	}
	assert.Error(t, scanErr)
}

func TestAFolderThatCanNoLongerBeSearchedDoesNotStopWrites(t *testing.T) {
	path := newPath(t)
	store, err := boltstore.Open(path)
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, os.Chmod(filepath.Dir(path), 0))
	defer os.Chmod(filepath.Dir(path), 0o700) //nolint:errcheck // the folder's removal reports it
	if _, err := os.Stat(path); err == nil {
		t.Skip("this user can search any folder")
	}
	err = store.Swap(t.Context(), "key", 0, []byte("value"))
	assert.NoError(t, err)
}
