package inspect_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
)

func TestProblemsAreThoseOfTheJSON(t *testing.T) {
	root := fleet()
	var served struct{ Problems json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(body(t, inspect.Handler(root), "?format=json")), &served))
	problems := inspect.Problems(root)
	assert.Len(t, problems, 8)
	encoded, err := json.Marshal(problems)
	require.NoError(t, err)
	assert.JSONEq(t, string(served.Problems), string(encoded))
	assert.Empty(t, inspect.Problems(app(running("db"))))
}

func TestProblemsCallsAHungRootOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, began := newMute(t), time.Now()
		for range 3 {
			assert.Equal(t, []inspect.Problem{{
				Kind: "not answering", Severity: "critical", Path: "inspect_test.mute", Since: began,
				Reason: "its Report method has not returned",
			}}, inspect.Problems(root))
		}
		assert.EqualValues(t, 1, root.calls.Load())

		close(root.release)
		synctest.Wait()
		assert.Empty(t, inspect.Problems(root))
	})
}

func TestProblemsOfARootThatPanicsOrIsNil(t *testing.T) {
	for want, root := range map[string]catacomb.Reporter{
		"panicked: boom": reporterFunc(func() report { panic("boom") }),
		"nil root":       (*catacomb.Catacomb)(nil),
	} {
		problems := inspect.Problems(root)
		require.Len(t, problems, 1)
		assert.Equal(t, "not answering", problems[0].Kind)
		assert.Contains(t, problems[0].Reason, want)
	}
}

func TestProblemsPrintsNoDetail(t *testing.T) {
	detail := stringer(func() string { t.Error("String was called"); return "" })
	root := app(report{Name: "w", State: "running", Details: details{"noAnswer": detail, "cache": detail}})
	assert.Len(t, inspect.Problems(root), 1)
}

func TestProblemsGoesByTheRootsCatacombAndNotByWhatItSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		root := alwaysRunning{invoke(t.Context(), t, "app", func(context.Context) error { <-release; return nil })}
		root.Kill()
		killed := time.Now()
		time.Sleep(time.Minute)
		assert.Equal(t, []inspect.Problem{{Kind: "stuck stopping", Severity: "critical", Path: "app", Since: killed}}, inspect.Problems(root))
	})
}
