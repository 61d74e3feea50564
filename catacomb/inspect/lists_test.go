package inspect_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/inspect"
)

var rowPattern = regexp.MustCompile(`<span class="main"><a href="([^"]*)">([^<]*)`)

// rows returns the name and the link of each row of a page's tree or list.
func rows(t *testing.T, page string) (names, links []string) {
	t.Helper()
	for _, m := range rowPattern.FindAllStringSubmatch(section(t, page, "workers"), -1) {
		names, links = append(names, html.UnescapeString(m[2])), append(links, html.UnescapeString(m[1]))
	}
	return names, links
}

func search(t *testing.T, h http.Handler, text string) []string {
	t.Helper()
	names, _ := rows(t, body(t, h, "?q="+url.QueryEscape(text)))
	return names
}

func TestSearchFindsNamesStatusesAndErrors(t *testing.T) {
	h := inspect.Handler(app(
		running("quota-check", running("loop")), running("other"),
		running("deep", report{Name: "a", Status: "over QUOTA"}, report{Name: "b", Error: "quota exceeded"}),
	))
	assert.Equal(t, []string{"deep/b", "quota-check", "deep/a"}, search(t, h, "Quota"))
	assert.Contains(t, body(t, h, "?q=Quota"), "3 workers matching")
}

func TestSearchFindsWhateverThePageShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := inspect.Handler(app(
			running("cache", running("sweeper", running("tick"))),
			report{Name: "flush", State: "dying", Since: ago(time.Hour)},
			report{Name: "db", State: "running", Details: details{"starts": 7, "failures": 2, "zone": "b"}},
			report{Name: "backup", State: "waiting", Inputs: []string{"vault"}},
			report{Name: "mail", State: "failed", Error: "first line\nsecond \x1b line"},
			report{Name: "digest", State: "waiting", Inputs: []string{"mail"}},
			report{Name: "w", State: "running", Details: crashLoop(ago(time.Minute))},
			running(longName("production"), running("x")),
		))
		for text, want := range map[string]string{
			"stuck stopping":             "flush",
			"recovering":                 "db",
			"6 restarts":                 "db",
			"2 failures in a row":        "db",
			"zone=b":                     "db",
			"missing an input":           "backup",
			"which is not installed":     "backup",
			`line ↵ second \x1b`:         "mail",
			"for mail":                   "digest",
			"status 137":                 "w",
			"app/cache/sweeper":          "cache/sweeper",
			` "app/cache/sweeper" `:      "cache/sweeper",
			"cache/swe":                  "cache/sweeper",
			"aws:eks:eu-…on-demand-arm6": longName("production"),
		} {
			assert.Equal(t, []string{want}, search(t, h, text), text)
		}
		assert.Empty(t, search(t, h, "nowhere"))
	})
}

func TestSearchFindsThePathInAWorkersLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		invoke(contextOf(t, root, "accept"), t, "conn", untilDone)
		synctest.Wait()
		assert.Equal(t, []string{"conn"}, search(t, inspect.Handler(root), "app/accept/conn"))
	})
}

func TestSearchFromAWorkersPageIsOfEverything(t *testing.T) {
	h := inspect.Handler(app(running("cache"), running("mailer")))
	assert.NotContains(t, body(t, h, "?path=app/cache"), `name="path"`)
	names, _ := rows(t, body(t, h, "?path=app/cache&q=mailer"))
	assert.Equal(t, []string{"mailer"}, names)
}

func TestStackedBoxLeadsToItsOwnWorkers(t *testing.T) {
	h := inspect.Handler(twoCrowds())
	stacked := regexp.MustCompile(`<a href="([^"]*)">.*class="sub">(\d+) waiting<`)
	// A graph that is drawn around a worker takes some of its neighbours out of their box.
	for query, want := range map[string][]int{"": {30, 20}, "?path=app/cloud": {27, 20}} {
		var got []int
		for _, m := range stacked.FindAllStringSubmatch(body(t, h, query), -1) {
			names, _ := rows(t, body(t, h, html.UnescapeString(m[1])))
			require.Equal(t, m[2], fmt.Sprint(len(names)))
			assert.Equal(t, names[0][:6], names[len(names)-1][:6])
			got = append(got, len(names))
		}
		assert.ElementsMatch(t, want, got, query)
	}
}
