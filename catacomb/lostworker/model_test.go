package lostworker_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/sexton/sexton/catacomb/lostworker"
)

const prelude = `package random

type W interface {
	Kill()
	Wait() error
	Changes() <-chan int
}

var (
	newW  func() W
	take  func(W)
	maybe func(int) bool
)
`

// A statement is part of a random function over the variables v0, v1 and v2.
type statement struct {
	op           string
	to, from     int
	body, orElse []*statement
}

func randomBlock(r *rand.Rand, depth int) (block []*statement) {
	ops := []string{"make", "make", "kill", "kill", "take", "take", "read", "copy", "return", "panic", "if", "loop"}
	if depth == 0 {
		ops = ops[:len(ops)-2]
	}
	for range 1 + r.IntN(4) {
		s := &statement{op: ops[r.IntN(len(ops))], to: r.IntN(3), from: r.IntN(3)}
		if s.op == "if" || s.op == "loop" {
			s.body, s.orElse = randomBlock(r, depth-1), randomBlock(r, depth-1)
		}
		block = append(block, s)
	}
	return block
}

// A model executes every path through a function, and records the lost workers.
type model struct{ lost map[*statement]bool }

// A worker is a variable's value: where it was made, and the first variable that
// refers to it. The zero value is nil, or a worker that was handed on.
type worker struct {
	made  *statement
	first int
}

type variables [3]worker

// assign gives a variable a new value, and renumbers the workers.
func (m model) assign(w variables, to int, value worker) variables {
	old := w[to]
	w[to] = value
	if old != w[0] && old != w[1] && old != w[2] {
		m.lost[old.made] = true
	}
	var next variables
	for i := range w {
		for first := i; first >= 0 && w[i].made != nil; first-- {
			if w[first] == w[i] {
				next[i] = worker{w[i].made, first}
			}
		}
	}
	return next
}

func (m model) loseAll(states map[variables]bool) {
	for w := range states {
		for _, v := range w {
			m.lost[v.made] = true
		}
	}
}

func (m model) run(block []*statement, states map[variables]bool) map[variables]bool {
	for _, s := range block {
		next := make(map[variables]bool)
		switch s.op {
		case "if":
			maps.Copy(next, m.run(s.body, states))
			maps.Copy(next, m.run(s.orElse, states))
		case "loop":
			for size := -1; size != len(next); {
				size = len(next)
				states = m.run(s.body, states)
				maps.Copy(next, states)
			}
		case "return":
			m.loseAll(states)
			fallthrough
		default:
			for w := range states {
				next[m.step(w, s)] = true
			}
		}
		states = next
	}
	return states
}

func (m model) step(w variables, s *statement) variables {
	switch s.op {
	case "make":
		return m.assign(w, s.to, worker{s, -1})
	case "copy":
		return m.assign(w, s.to, w[s.from])
	case "kill", "take":
		for i, v := range w {
			if v == w[s.to] && i != s.to {
				w[i] = worker{}
			}
		}
		w[s.to] = worker{}
	}
	return w
}

// source prints a block, with an expectation on each line that makes a lost worker.
func (m model) source(block []*statement) string {
	var out strings.Builder
	for _, s := range block {
		out.WriteString(strings.NewReplacer(
			"TO", fmt.Sprint("v", s.to), "FROM", fmt.Sprint("v", s.from),
			"BODY", m.source(s.body), "ELSE", m.source(s.orElse),
		).Replace(templates[s.op]))
		if m.lost[s] {
			out.WriteString(" // want `worker`")
		}
		out.WriteString("\n")
	}
	return out.String()
}

var templates = map[string]string{
	"make":   "TO = newW()",
	"kill":   "TO.Kill()",
	"take":   "take(TO)",
	"read":   "<-TO.Changes()",
	"copy":   "TO = FROM",
	"return": "if maybe(0) { return }",
	"panic":  "if maybe(0) { panic(0) }",
	"if":     "if maybe(0) {\nBODY} else {\nELSE}",
	"loop":   "for {\nBODY if maybe(0) { break }\n}",
}

func TestAgreesWithRunningEveryPath(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	m := model{lost: make(map[*statement]bool)}
	source := prelude
	for i := range 150 {
		body := append(randomBlock(r, 2), &statement{op: "kill"}, &statement{op: "take", to: 1})
		m.loseAll(m.run(body, map[variables]bool{{}: true}))
		source += fmt.Sprintf("func f%d() {\nvar v0, v1, v2 W\n_ = v2\n%s}\n", i, m.source(body))
	}
	lost := strings.Count(source, "// want")
	require.Greater(t, lost, 20)
	require.Greater(t, strings.Count(source, "newW()")-lost, 20)

	dir, cleanup, err := analysistest.WriteFiles(map[string]string{"random/random.go": source})
	require.NoError(t, err)
	defer cleanup()
	analysistest.Run(t, dir, lostworker.Analyzer, "random")
}
