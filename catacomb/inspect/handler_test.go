package inspect_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
)

func TestEachFormatShowsTheTree(t *testing.T) {
	h := inspect.Handler(app(running("cache", running("sweeper"))))
	for query, contentType := range map[string]string{
		"":             "text/html",
		"?format=html": "text/html",
		"?format=json": "application/json",
		"?format=text": "text/plain",
		"?format=dot":  "text/vnd.graphviz",
	} {
		w := get(h, query)
		assert.Equal(t, http.StatusOK, w.Code)
		assert.Contains(t, w.Header().Get("Content-Type"), contentType)
		assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
		assert.Contains(t, w.Body.String(), "sweeper")
	}
}

func TestJSONDecodesAsTheReport(t *testing.T) {
	want := running("app", running("db"), report{
		Name: "api", State: "failed", Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Status: "dialling", Error: "refused", Inputs: []string{"db"}, Details: details{"zone": "b"},
	})
	var got report
	require.NoError(t, json.Unmarshal([]byte(body(t, inspect.Handler(fixed(want)), "?format=json")), &got))
	assert.Equal(t, want, got)
}

func TestHealthyTextIsTheReportsDrawing(t *testing.T) {
	root := app(running("cache", running("sweeper")), running("api"))
	assert.Equal(t, root.Report().String()+"\n", body(t, inspect.Handler(root), "?format=text"))
}

func TestBadRequestsAreRefusedWithTheReason(t *testing.T) {
	h := inspect.Handler(app(running("a/b")))
	for query, want := range map[string]struct {
		code int
		why  string
	}{
		"?format=xml":       {400, `unknown format "xml"`},
		"?stacks=maybe":     {400, `stacks is "maybe"`},
		"?n=0":              {400, `n is "0"`},
		"?page=x":           {400, `page is "x"`},
		"?path=%zz":         {400, "bad query"},
		"?path=app/c":       {404, `no worker has the path "app/c"`},
		"?path=app/a":       {404, "no worker"},
		"?path=a/b":         {404, `Paths start with "app"`},
		"?path=app/a/b&n=2": {404, "has only 1 worker"},
	} {
		w := get(h, query)
		assert.Equal(t, want.code, w.Code, query)
		assert.Contains(t, w.Body.String(), want.why, query)
	}
}

func TestOnlyGetAndHeadAreAllowed(t *testing.T) {
	for method, want := range map[string]int{"GET": 200, "HEAD": 200, "POST": 405, "PUT": 405, "DELETE": 405, "OPTIONS": 405} {
		w := httptest.NewRecorder()
		inspect.Handler(app()).ServeHTTP(w, httptest.NewRequest(method, "/", nil))
		assert.Equal(t, want, w.Code, method)
		if want == http.StatusMethodNotAllowed {
			assert.Equal(t, "GET, HEAD", w.Header().Get("Allow"))
		}
	}
}

func TestNilRootIsAnError(t *testing.T) {
	for _, h := range []http.Handler{inspect.Handler(nil), inspect.Handler((*catacomb.Catacomb)(nil)), inspect.Live(nil, time.Minute), inspect.Ready(nil)} {
		w := get(h, "")
		assert.Equal(t, http.StatusInternalServerError, w.Code)
		assert.Contains(t, w.Body.String(), "nil root")
	}
}

func TestPathChoosesASubtree(t *testing.T) {
	h := inspect.Handler(app(running("cache", running("sweeper")), report{Name: "elsewhere", State: "failed"}))
	for _, format := range allFormats {
		text := body(t, h, "?path=app/cache&format="+format)
		assert.Contains(t, text, "sweeper", format)
		assert.NotContains(t, text, "elsewhere", format)
	}
}

func TestEveryWorkerHasItsOwnLinkWhateverItsName(t *testing.T) {
	leaf := func(name, status string) report { return report{Name: name, Status: status} }
	h := inspect.Handler(app(
		running("a", leaf("b", "nested")), leaf("a/b", "slashed"), leaf("conn", "first"), leaf("conn", "second"),
		leaf("x&n=2#?+ %", "odd"), leaf("", "nameless"), leaf("\xff", "invalid"),
	))
	page := section(t, body(t, h, ""), "workers")
	var reached []string
	for _, m := range regexp.MustCompile(`<span class="main">(<a .*?</a>)`).FindAllStringSubmatch(page, -1) {
		query := follow(t, m[1], "")
		if status := decode(t, h, "&"+query[1:]).Status; status != "" {
			reached = append(reached, status)
		}
	}
	assert.Equal(t, []string{"nested", "slashed", "first", "second", "odd", "nameless", "invalid"}, reached)
	assert.Contains(t, body(t, h, "?path="+url.QueryEscape("app/conn")), "1 of 2 workers with this path")
}

func TestPageLoadsNothingAndLinksOnlyToItself(t *testing.T) {
	h := inspect.Handler(app(running("db"), report{Name: "api", State: "failed", Inputs: []string{"db"}}))
	w := get(h, "?stacks=1")
	assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotRegexp(t, `<script|src=|action=|@import|url\([^#]`, w.Body.String())
	for _, m := range regexp.MustCompile(`href="([^"]*)"`).FindAllStringSubmatch(w.Body.String(), -1) {
		assert.Regexp(t, `^(\?|#|data:,$)`, m[1])
	}
}
