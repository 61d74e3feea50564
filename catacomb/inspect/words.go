package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sexton/sexton/internal/core"
)

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// number writes a count as 12,345.
func number(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// count writes "1 worker" or "2 workers".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// span writes a duration in at most two units.
func span(d time.Duration) string {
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

// clip returns the start of s as one printable line of at most limit characters.
func clip(s string, limit int) string {
	s = core.Printable(s[:min(len(s), (limit+1)*utf8.UTFMax)])
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// gist returns the first paragraph of s as one line. What follows is often a stack.
func gist(s string) string {
	s, _, _ = strings.Cut(strings.TrimSpace(s), "\n\n")
	return clip(strings.ReplaceAll(s[:min(len(s), maxBlock)], "\n", " ↵ "), maxLine)
}

// squeeze is like clip but drops the middle, since names often differ at the end.
func squeeze(s string, limit int) string {
	runes := []rune(core.Printable(s))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:(limit-1)/2]) + "…" + string(runes[len(runes)-limit/2:])
}

// block makes s printable but keeps its lines, and starts each with indent.
func block(s, indent string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = indent + core.Printable(strings.ReplaceAll(line, "\t", "    "))
		}
	}
	return strings.Join(lines, "\n")
}

// plainText writes a detail of a tamed report.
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

// history tells of n's restarts and of its next attempt.
func (t *tree) history(n *node, full bool) []string {
	var facts []string
	if starts := detail[int](n, core.DetailStarts); starts > 1 {
		facts = append(facts, count(starts-1, "restart"))
	}
	if failures := detail[int](n, core.DetailFailures); full && failures > 1 {
		facts = append(facts, count(failures, "failure")+" in a row")
	}
	switch next := detail[time.Time](n, core.DetailNextStart); {
	case next.After(t.now):
		facts = append(facts, "next attempt in "+span(next.Sub(t.now)))
	case !next.IsZero():
		facts = append(facts, "next attempt due")
	case n.State == stateFailed:
		facts = append(facts, "no further attempt")
	}
	return facts
}

// facts tells how long n's trouble has lasted, and its history.
func (t *tree) facts(n *node) []string {
	if since := n.troubledSince(); !since.IsZero() {
		return append([]string{"for " + span(t.age(since))}, t.history(n, true)...)
	}
	return t.history(n, true)
}

// names lists the first few of the nodes.
func names(nodes []*node, limit int) string {
	var list []string
	for _, n := range first(nodes, limit) {
		list = append(list, squeeze(n.Name, maxName))
	}
	text := strings.Join(list, ", ")
	if more := len(nodes) - limit; more > 0 {
		text += " and " + number(more) + " more"
	}
	return text
}
