package inspect_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb/inspect"
)

func TestLinkLeadsToItsTaskAfterAnEarlierOneHasEnded(t *testing.T) {
	for name, apart := range map[string]time.Duration{"started in turn": time.Microsecond, "stopped together": 0} {
		var tasks []report
		began := time.Now()
		for i, peer := range []string{"alice", "bob", "carol"} {
			tasks = append(tasks, report{Name: "conn", Status: peer, Since: began.Add(time.Duration(i) * apart)})
		}
		_, links := rows(t, body(t, inspect.Handler(app(tasks...)), ""))

		later := inspect.Handler(app(tasks[1:]...))
		assert.Equal(t, "bob", decode(t, later, "&"+links[2][1:]).Status, name)
		assert.Equal(t, "carol", decode(t, later, "&"+links[3][1:]).Status, name)

		w := get(later, links[1])
		assert.Equal(t, http.StatusNotFound, w.Code, name)
		assert.Contains(t, w.Body.String(), "2 workers with this path", name)
	}
}

func TestLinkOutlastsAChangeOfStatus(t *testing.T) {
	first, second := report{Name: "conn", Since: ago(time.Hour)}, report{Name: "conn", Since: ago(time.Minute), Status: "reading"}
	_, links := rows(t, body(t, inspect.Handler(app(first, second)), ""))
	second.Status = "writing"
	assert.Equal(t, "writing", decode(t, inspect.Handler(app(second)), "&"+links[2][1:]).Status)
}

func TestPageOfAWorkerThatHasGoneLeadsBack(t *testing.T) {
	h := inspect.Handler(app(running("server", running("accept"))))
	w := get(h, "?path=app/server/conn/<i>")
	assert.Equal(t, http.StatusNotFound, w.Code)
	assert.NotContains(t, w.Body.String(), "<i>")
	back := section(t, w.Body.String(), "missing")
	assert.Equal(t, "?path=app/server", follow(t, back, "app/server"))
	assert.Contains(t, back, `<a href="?">app</a>`)

	assert.Contains(t, get(h, "?path=app/conn&format=json").Header().Get("Content-Type"), "text/plain")
}
