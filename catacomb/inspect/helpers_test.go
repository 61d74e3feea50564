package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	catacombtest.Main(m)
}

type (
	report  = catacomb.Report
	details = map[string]any
)

// fixed is a root whose report never changes.
type fixed report

func (f fixed) Report() report { return report(f) }

type reporterFunc func() report

func (f reporterFunc) Report() report { return f() }

func running(name string, children ...report) report {
	return report{Name: name, State: "running", Children: children}
}

func app(children ...report) fixed { return fixed(running("app", children...)) }

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

var allFormats = []string{"html", "json", "text", "dot"}

func get(h http.Handler, query string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/workers"+query, nil))
	return w
}

func body(t *testing.T, h http.Handler, query string) string {
	t.Helper()
	w := get(h, query)
	require.Equal(t, http.StatusOK, w.Code, w.Body.String())
	return w.Body.String()
}

// A document is the JSON format.
type document struct {
	Name, State, Status string
	Details             details
	Goroutines          int
	Children            []document
	Problems            []problem
	Violations          []struct{ Kind, Report string }
	Stacks              []struct {
		Goroutines int
		Workers    []string
		Stack      string
	}
}

type problem struct{ Kind, Path, Reason string }

func decode(t *testing.T, h http.Handler, more string) document {
	t.Helper()
	var d document
	require.NoError(t, json.Unmarshal([]byte(body(t, h, "?format=json"+more)), &d))
	return d
}

// section returns the markup of one part of a page.
func section(t *testing.T, page, id string) string {
	t.Helper()
	_, rest, ok := strings.Cut(page, `<section id="`+id+`">`)
	require.True(t, ok, "the page has no section %q", id)
	inner, _, _ := strings.Cut(rest, "</section>")
	return inner
}

// follow returns the query of the first link whose text contains text.
func follow(t *testing.T, page, text string) string {
	t.Helper()
	m := regexp.MustCompile(`<a href="([^"]*)[^>]*>[^<]*` + regexp.QuoteMeta(text)).FindStringSubmatch(page)
	require.NotNil(t, m, "the page has no link %q", text)
	query, _, _ := strings.Cut(html.UnescapeString(m[1]), "#")
	return query
}

func untilDone(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// invoke starts a catacomb, which is stopped when the test ends.
func invoke(ctx context.Context, t *testing.T, name string, work func(context.Context) error) *catacomb.Catacomb {
	t.Helper()
	c := new(catacomb.Catacomb)
	require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: c, Work: work}))
	t.Cleanup(func() {
		c.Kill()
		_ = c.Wait()
	})
	return c
}

// persian is one word, with a zero-width non-joiner in it.
const persian = "می\u200cخواهم"

func longName(middle string) string {
	return "arn:aws:eks:eu-central-1:123456789012:cluster-" + middle + "-nodegroup-general-purpose-on-demand-arm64"
}

// twoCrowds is a graph that is drawn with two stacked boxes of waiting workers.
func twoCrowds() fixed {
	all := []report{node("cloud", "failed"), node("database", "failed")}
	for i := range 30 {
		all = append(all, node(fmt.Sprint("tenant-", i), "waiting", "cloud"))
	}
	for i := range 20 {
		all = append(all, node(fmt.Sprint("report-", i), "waiting", "database"))
	}
	return app(all...)
}
