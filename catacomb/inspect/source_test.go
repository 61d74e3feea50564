package inspect_test

import (
	"errors"
	"math"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
)

// A mute is a worker whose Report blocks until it is released.
type mute struct {
	catacomb.Catacomb
	calls   atomic.Int32
	release chan struct{}
}

func newMute(t *testing.T) *mute {
	m := &mute{release: make(chan struct{})}
	require.NoError(t, catacomb.Invoke(t.Context(), catacomb.Plan{Name: "mute", Site: &m.Catacomb}))
	return m
}

func (m *mute) Report() report {
	m.calls.Add(1)
	<-m.release
	return m.Catacomb.Report()
}

func TestHungRootIsCalledOnceAndShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := newMute(t)
		h := inspect.Handler(root)
		began := time.Now()
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() { assert.Contains(t, get(h, "?format=text").Body.String(), "its Report method has not returned") })
		}
		wg.Wait()
		for _, format := range allFormats {
			body(t, h, "?format="+format)
		}
		assert.Equal(t, 1500*time.Millisecond, time.Since(began), "later requests do not wait again")
		assert.EqualValues(t, 1, root.calls.Load())
		assert.Contains(t, body(t, h, "?format=text"), "blocked in inspect_test.(*mute).Report (source_test.go:")
		assert.Contains(t, decode(t, h, "&stacks=1").Stacks[0].Stack, "(*mute).Report")
		assert.Equal(t, http.StatusServiceUnavailable, get(h, "?path=mute/task").Code)

		close(root.release)
		synctest.Wait()
		assert.Equal(t, "mute [running]\n", body(t, h, "?format=text"))
	})
}

func TestLiveWithAHungRoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := newMute(t)
		defer close(root.release)
		live, patient := inspect.Live(root, time.Minute), inspect.Live(root, time.Hour)
		assert.Equal(t, "ok, but inspect_test.mute gave no report\n", body(t, live, ""))
		body(t, patient, "")
		time.Sleep(time.Minute)
		assertFails(t, live, "inspect_test.mute has been blocked in its Report method for 1m 3s")

		require.NoError(t, catacomb.Stop(t.Context(), root))
		assertFails(t, patient, "inspect_test.mute is dead")
		assert.EqualValues(t, 2, root.calls.Load(), "one for each handler")
	})
}

func TestHungChildHidesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, child := invoke(t.Context(), t, "app", nil), newMute(t)
		defer close(child.release)
		require.NoError(t, root.Add(child))
		require.NoError(t, root.Keep("loop", untilDone))

		d := decode(t, inspect.Handler(root), "")
		assert.Equal(t, []string{"not answering app/mute"}, kinds(d.Problems))
		assert.Len(t, d.Children, 2)
		assert.Contains(t, body(t, inspect.Handler(root), "?format=text"), "blocked in inspect_test.(*mute).Report")
		assert.Equal(t, "ok\n", body(t, inspect.Live(root, time.Minute), ""))
	})
}

func TestRootThatIsAlwaysSlowShowsItsLastReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := inspect.Handler(reporterFunc(func() report {
			time.Sleep(2 * time.Second)
			return running("app", running("loop"))
		}))
		assert.Empty(t, decode(t, h, "").Children)
		time.Sleep(time.Minute)
		d := decode(t, h, "")
		assert.Len(t, d.Children, 1)
		assert.Contains(t, d.Problems[0].Reason, "its last report, 1m 1s ago")
		time.Sleep(time.Second)
	})
}

func TestRootThatPanicsOrExitsIsShown(t *testing.T) {
	for want, f := range map[string]func(){"panicked: boom": func() { panic("boom") }, "runtime.Goexit": runtime.Goexit} {
		root := reporterFunc(func() report { f(); return report{} })
		assert.Contains(t, section(t, body(t, inspect.Handler(root), ""), "problems"), want)
		assert.Contains(t, body(t, inspect.Live(root, time.Nanosecond), ""), "gave no report")
	}
}

type stringer func() string

func (s stringer) String() string { return s() }

func TestDetailsOfAnyTypeAreShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cycle := details{}
		cycle["self"] = cycle
		given := details{
			"channel": make(chan int), "nan": math.NaN(), "error": errors.New("boom"), "ip": net.IPv4(10, 0, 0, 1),
			"mixed": details{"n": 1, "f": func() {}}, "list": []float64{1, math.Inf(1)}, "cycle": cycle, "nil": (*int)(nil),
			"panics": stringer(func() string { panic("boom") }), "prints": stringer(func() string { return "hello" }),
			"struct": &struct {
				Done   chan int
				Secret string `json:"-"`
			}{},
		}
		h := inspect.Handler(fixed{Name: "app", Since: time.Date(12345, 1, 1, 0, 0, 0, 0, time.UTC), Details: given})

		got := decode(t, h, "").Details
		assert.Contains(t, got["cycle"], "self")
		delete(got, "cycle")
		assert.Equal(t, details{
			"channel": "(chan int)", "nan": "NaN", "error": "boom", "ip": "10.0.0.1",
			"mixed": details{"n": 1.0, "f": "(func())"}, "list": []any{1.0, "+Inf"}, "nil": nil,
			"panics": "(inspect_test.stringer)", "prints": "hello", "struct": details{"Done": "(chan int)"},
		}, got)
		assert.Contains(t, body(t, h, "?format=text"), "error=boom ip=10.0.0.1")
		assert.Contains(t, section(t, body(t, h, "?path=app"), "worker"), "hello")
		assert.IsType(t, make(chan int), given["channel"], "the root's map is left alone")
	})
}

func TestInvalidBytesInADetailAreEscapedOnEveryGoVersion(t *testing.T) {
	h := inspect.Handler(fixed{Name: "app", Details: details{"error": errors.New("a\xff"), "list": []any{"b\xff"}}})
	assert.Equal(t, `app error=a\xff list=["b\ufffd"]`+"\n", body(t, h, "?format=text"))
}

func TestDetailThatHangsCostsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		defer close(release)
		hangs := stringer(func() string { calls.Add(1); <-release; return "" })
		h := inspect.Handler(fixed{Name: "app", Details: details{"cache": hangs, "size": 3}})
		for range 3 {
			assert.Equal(t, "app cache=(inspect_test.stringer) size=3\n", body(t, h, "?format=text"))
		}
		assert.EqualValues(t, 1, calls.Load())
	})
}
