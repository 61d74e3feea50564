package main

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/retry/ledger"
)

// A logbook keeps the lines of a log, with the time of each.
type logbook struct {
	start time.Time
	mu    sync.Mutex
	lines []logLine
}

type logLine struct {
	after time.Duration
	text  string
}

func newLog() (*slog.Logger, *logbook) {
	book := &logbook{start: time.Now()}
	return slog.New(slog.NewTextHandler(book, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		},
	})), book
}

func (b *logbook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, logLine{time.Since(b.start), strings.TrimSpace(string(line))})
	return len(line), nil
}

// find returns the lines that contain s.
func (b *logbook) find(s string) (found []logLine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, line := range b.lines {
		if strings.Contains(line.text, s) {
			found = append(found, line)
		}
	}
	return found
}

var censuses atomic.Int64

// leakedBy runs f, and returns how many of the goroutines that it started, directly
// or not, are still there half a second later. They are known by a profiler label.
func leakedBy(ctx context.Context, f func(context.Context)) int {
	id := fmt.Sprint(censuses.Add(1))
	pprof.Do(ctx, pprof.Labels("census", id), f)
	time.Sleep(time.Second / 2)

	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	_, stacks, _ := strings.Cut(profile.String(), "\n")
	total := 0
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		var n int
		if _, err := fmt.Sscanf(stack, "%d @", &n); err == nil && strings.Contains(stack, `"census":"`+id+`"`) {
			total += n
		}
	}
	return total
}

// brief rounds d to two or three digits.
func brief(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// orphans is the truth about the cloud, once everything should have gone.
type orphans struct {
	made int
	left []ledger.Resource
	said string // about a teardown that did not finish

	meanwhile error // from one that was still going on
}

func (o orphans) harmed() bool { return len(o.left) > 0 || o.said != "" }

func (o orphans) String() string {
	s := fmt.Sprintf("%d orphans left, of %d resources made", len(o.left), o.made)
	if o.meanwhile != nil {
		s += quote("meanwhile: " + o.meanwhile.Error())
	}
	if o.said != "" {
		s += quote(o.said)
	}
	return s
}
