package inspect_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
)

var browserTests = map[string]func(*testing.T, browser){
	"rows can be told apart":                rowsCanBeToldApart,
	"nothing is wider than the window":      nothingIsWiderThanTheWindow,
	"branches and groups open":              branchesAndGroupsOpen,
	"search finds what is shown":            searchFindsWhatIsShown,
	"a task's link is its own":              tasksLinkIsItsOwn,
	"a stacked box lists its workers":       stackedBoxListsItsWorkers,
	"a worker that has gone has a way back": goneWorkerHasAWayBack,
	"Persian reads from the right":          persianReadsFromTheRight,
	"a long name is whole on its page":      longNameIsWholeOnItsPage,
}

func TestInBrowser(t *testing.T) {
	if !*useBrowser {
		t.Skip("needs -browser")
	}
	driver := startDriver(t)
	for _, width := range []int{1280, 390} {
		t.Run(fmt.Sprint(width, "px"), func(t *testing.T) {
			b := newBrowser(t, driver, width)
			b.open(inspect.Handler(app()), "")
			require.Equal(t, width, eval[int](b, "return innerWidth"))
			for _, name := range slices.Sorted(maps.Keys(browserTests)) {
				b.run(name, browserTests[name])
			}
		})
	}
}

// fleet is a report with long names and errors, some levels down.
func fleet() fixed {
	var machines []report
	for i := range 6 {
		machines = append(machines, report{
			Name: fmt.Sprint("machine-eu-central-1-rack-", i), State: "backing off", Since: ago(time.Second),
			Error:   fmt.Sprintf("dial tcp 10.8.0.%d:22: no route to host", i),
			Details: details{"starts": 9, "failures": 9, "nextStart": time.Now().Add(time.Minute), "failingSince": ago(3 * time.Hour)},
		})
	}
	return app(
		running("controller", running("provisioner", running("machines", machines...))),
		report{Name: "exporter", State: "stopping", Since: ago(time.Hour), Status: "sending batch 1841"},
		report{Name: "database", State: "running", Details: details{"starts": 2, "failures": 1}},
		running("cache", running("sweeper")),
	)
}

func rowsCanBeToldApart(t *testing.T, b browser) {
	for _, query := range []string{"?like=all", "?path=app/controller", ""} {
		b.open(inspect.Handler(fleet()), query)
		assert.Empty(t, b.unreadable("#workers .main > a, #workers .note.error, #workers .state:not(.titles *)"), query)
		for i := range 6 {
			assert.Contains(t, b.text("#workers"), fmt.Sprint("rack-", i), query)
		}
	}
	b.click("#problems summary", "")
	assert.Empty(t, b.unreadable("#problems .main > a, #problems .complaint"))
	assert.Contains(t, b.text("#problems"), "for 3h 0m")
}

func nothingIsWiderThanTheWindow(t *testing.T, b browser) {
	long := strings.Repeat("W", 300)
	deep := report{Name: long, State: "failed", Error: long, Status: long, Inputs: []string{long + "2"}, Details: details{long: long}}
	for range 8 {
		deep = running("level", deep)
	}
	h := inspect.Handler(app(deep))
	for _, query := range []string{"?path=app/" + long, "?q=" + long, "?path=app" + strings.Repeat("/level", 8) + "/" + long, "?stacks=1"} {
		b.open(h, query)
		assert.Zero(t, eval[int](b, "const e = document.documentElement; return e.scrollWidth - e.clientWidth"), "%.20s", query)
	}
	assert.Empty(t, b.unreadable("#workers .main > a"))
}

func branchesAndGroupsOpen(t *testing.T, b browser) {
	root := fleet()
	for i := range 20 {
		root.Children = append(root.Children, running(fmt.Sprint("idle-", i), running(fmt.Sprint("loop-", i))))
	}
	b.open(inspect.Handler(root), "")
	assert.NotContains(t, b.text("#workers"), "sweeper")
	b.click("#workers .kids > details:not([open]) > summary > .state", "")
	assert.Contains(t, b.text("#workers"), "sweeper")

	b.click("#problems summary", "")
	b.follow("#problems a", "list all 6")
	assert.Equal(t, "6 workers backing off", b.text("#workers h2"))
}

func searchFindsWhatIsShown(t *testing.T, b browser) {
	b.open(inspect.Handler(fleet()), "?path=app/cache")
	for text, want := range map[string]string{"stuck stopping": "exporter", "recovering": "database", "app/cache/sweeper": "cache/sweeper"} {
		b.search(text)
		assert.Equal(t, want, b.text("#workers .main > a"), text)
	}
}

func tasksLinkIsItsOwn(t *testing.T, b browser) {
	root := invoke(t.Context(), t, "app", nil)
	hangUp, started := make(chan struct{}), make(chan struct{})
	for i, peer := range []string{"alice", "bob", "carol"} {
		require.NoError(t, root.Go("conn", func(ctx context.Context) error {
			catacomb.SetStatus(ctx, "serving "+peer)
			started <- struct{}{}
			if i == 0 {
				<-hangUp
				return nil
			}
			return untilDone(ctx)
		}))
		<-started
	}
	b.open(inspect.Handler(root), "")
	close(hangUp)
	require.Eventually(t, func() bool { return len(root.Report().Children) == 2 }, time.Minute, time.Millisecond)

	b.follow("#workers .kids > :nth-child(2) .main > a", "conn")
	assert.Contains(t, b.text("#worker"), "serving bob")
}

func stackedBoxListsItsWorkers(t *testing.T, b browser) {
	b.open(inspect.Handler(twoCrowds()), "")
	b.follow("#graphs .box", "20 waiting")
	assert.Equal(t, 20, strings.Count(b.text("#workers .main > a"), "report-"))
	assert.NotContains(t, b.text("#workers"), "tenant-")
}

func goneWorkerHasAWayBack(t *testing.T, b browser) {
	var gone atomic.Bool
	b.open(inspect.Handler(reporterFunc(func() report {
		if gone.Load() {
			return running("app", running("server", running("accept")))
		}
		return running("app", running("server", running("accept"), running("conn")))
	})), "")
	gone.Store(true)
	b.follow("#workers a", "conn")
	assert.Contains(t, b.text("body"), "may have stopped")
	b.follow("main a", "app/server")
	assert.Equal(t, "server\naccept", b.text("#workers .main > a"))
}

func persianReadsFromTheRight(t *testing.T, b browser) {
	b.open(inspect.Handler(app(report{Name: persian, State: "failed", Error: persian + " DNS خطا"})), "")
	assert.Contains(t, b.text("#workers .main > a"), persian)
	for _, selector := range []string{".complaint", ".note"} {
		assert.True(t, eval[bool](b, `const text = document.querySelector(arguments[0]).firstChild, range = new Range();
			const left = i => { range.setStart(text, i); range.setEnd(text, i + 1); return range.getBoundingClientRect().left };
			return left(0) > left(text.length - 1)`, selector), selector)
	}
}

func longNameIsWholeOnItsPage(t *testing.T, b browser) {
	b.open(inspect.Handler(app(running(longName("staging")), running(longName("production")))), "")
	b.follow("#workers .kids > :nth-child(2) .main > a", "")
	assert.Contains(t, b.text("#worker"), longName("production"))
	assert.Empty(t, b.unreadable("#worker dd"))
}
