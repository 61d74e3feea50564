package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sexton/sexton/internal/lifecycle"
)

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// formatInt writes a count as 12,345.
func formatInt(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// plural writes "1 worker" or "2 workers".
func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatInt(n) + " " + noun
}

// formatDuration writes a duration in at most two units.
func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return "<1s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
}

// truncate returns the start of s as one printable line of at most limit characters.
func truncate(s string, limit int) string {
	s = lifecycle.Printable(s[:min(len(s), (limit+1)*utf8.UTFMax)])
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// firstParagraph returns the first paragraph of s as one line. What follows is often a stack.
func firstParagraph(s string) string {
	s, _, _ = strings.Cut(strings.TrimSpace(s), "\n\n")
	return truncate(strings.ReplaceAll(s[:min(len(s), maxBlock)], "\n", " ↵ "), maxLine)
}

// truncateMiddle is like truncate but drops the middle, since names often differ at the end.
func truncateMiddle(s string, limit int) string {
	runes := []rune(lifecycle.Printable(s))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:(limit-1)/2]) + "…" + string(runes[len(runes)-limit/2:])
}

// printableLines makes s printable but keeps its lines, and starts each with indent.
func printableLines(s, indent string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = indent + lifecycle.Printable(strings.ReplaceAll(line, "\t", "    "))
		}
	}
	return strings.Join(lines, "\n")
}

// plainText writes a detail of a sanitized report.
func plainText(value any) string {
	switch v := value.(type) {
	case []string:
		return strings.Join(v, ", ")
	case map[string]string:
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			lines = append(lines, key+": "+v[key])
		}
		return strings.Join(lines, "\n")
	case time.Time:
		return v.UTC().Format(timeLayout)
	}
	return fmt.Sprint(value)
}

const timeLayout = "2006-01-02 15:04:05 MST"

// history describes n's restarts and its next attempt.
func (t *tree) history(n *node, full bool) []string {
	var facts []string
	if starts := detail[int](n, lifecycle.DetailStarts); starts > 1 {
		facts = append(facts, plural(starts-1, "restart"))
	}
	if failures := detail[int](n, lifecycle.DetailFailures); full && failures > 1 {
		facts = append(facts, plural(failures, "failure")+" in a row")
	}
	switch next := cmp.Or(detail[time.Time](n, lifecycle.DetailNextStart), detail[time.Time](n, lifecycle.DetailNextTry)); {
	case next.After(t.now):
		facts = append(facts, "next attempt in "+formatDuration(next.Sub(t.now)))
	case !next.IsZero():
		facts = append(facts, "next attempt due")
	case n.State == lifecycle.StateFailed:
		facts = append(facts, "no further attempt")
	}
	return facts
}

// facts describes how long n's problem has lasted, and its history.
func (t *tree) facts(n *node) []string {
	var facts []string
	if since := n.problemSince(); !since.IsZero() {
		facts = append(facts, "for "+formatDuration(t.age(since)))
	}
	switch {
	case n.kind == overdue:
		facts = append(facts, "overdue")
	case n.kind == restarting && n.State == lifecycle.StateRunning && !n.Since.IsZero():
		facts = append(facts, "up for "+formatDuration(t.age(n.Since)))
	}
	return append(facts, t.history(n, true)...)
}

// names writes "a, b and 3 more".
func names(nodes []*node, limit int) string {
	return joinFirst(nodes, limit, func(n *node) string { return truncateMiddle(n.Name, maxName) })
}

func joinFirst[T any](items []T, limit int, name func(T) string) string {
	var list []string
	for _, item := range first(items, limit) {
		list = append(list, name(item))
	}
	text := strings.Join(list, ", ")
	if more := len(items) - limit; more > 0 {
		text += " and " + formatInt(more) + " more"
	}
	return text
}
