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

// A logRecorder keeps the lines of a log, with the time of each.
type logRecorder struct {
	start time.Time
	mu    sync.Mutex
	lines []logLine
}

type logLine struct {
	after time.Duration
	text  string
}

func newLog() (*slog.Logger, *logRecorder) {
	logs := &logRecorder{start: time.Now()}
	return slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		},
	})), logs
}

func (r *logRecorder) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, logLine{time.Since(r.start), strings.TrimSpace(string(line))})
	return len(line), nil
}

// find returns the lines that contain s.
func (r *logRecorder) find(s string) (found []logLine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		if strings.Contains(line.text, s) {
			found = append(found, line)
		}
	}
	return found
}

var leakChecks atomic.Int64

// leakedBy runs f, and returns how many of the goroutines that it started, directly
// or not, are still there half a second later. It finds them by a profiler label.
func leakedBy(ctx context.Context, f func(context.Context)) int {
	id := fmt.Sprint(leakChecks.Add(1))
	pprof.Do(ctx, pprof.Labels("leakcheck", id), f)
	time.Sleep(time.Second / 2)

	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	_, stacks, _ := strings.Cut(profile.String(), "\n")
	total := 0
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		var n int
		if _, err := fmt.Sscanf(stack, "%d @", &n); err == nil && strings.Contains(stack, `"leakcheck":"`+id+`"`) {
			total += n
		}
	}
	return total
}

// roundDuration rounds d to two or three digits.
func roundDuration(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// orphans records what is really left in the cloud after a teardown.
type orphans struct {
	made          int
	left          []ledger.Resource
	teardownError string // if the teardown did not finish
	progress      error  // what a teardown in progress was waiting for
}

func (o orphans) reproduced() bool { return len(o.left) > 0 || o.teardownError != "" }

func (o orphans) String() string {
	s := fmt.Sprintf("%d orphans left, of %d resources made", len(o.left), o.made)
	if o.progress != nil {
		s += quote("meanwhile: " + o.progress.Error())
	}
	if o.teardownError != "" {
		s += quote(o.teardownError)
	}
	return s
}
