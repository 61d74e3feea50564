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

// A model runs a function every way that it can go, and notes who is lost.
type model struct{ lost map[*statement]bool }

// A worker is what a variable holds: where it was made, and which variable is the
// first of those that hold it. The zero value is nil, or one that was handed on.
type worker struct {
	made  *statement
	first int
}

type world [3]worker

// assign gives a variable a new value, and renumbers the workers.
func (m model) assign(w world, to int, value worker) world {
	old := w[to]
	w[to] = value
	if old != w[0] && old != w[1] && old != w[2] {
		m.lost[old.made] = true
	}
	var next world
	for i := range w {
		for first := i; first >= 0 && w[i].made != nil; first-- {
			if w[first] == w[i] {
				next[i] = worker{w[i].made, first}
			}
		}
	}
	return next
}

func (m model) leave(worlds map[world]bool) {
	for w := range worlds {
		for _, v := range w {
			m.lost[v.made] = true
		}
	}
}

func (m model) run(block []*statement, worlds map[world]bool) map[world]bool {
	for _, s := range block {
		next := make(map[world]bool)
		switch s.op {
		case "if":
			maps.Copy(next, m.run(s.body, worlds))
			maps.Copy(next, m.run(s.orElse, worlds))
		case "loop":
			for size := -1; size != len(next); {
				size = len(next)
				worlds = m.run(s.body, worlds)
				maps.Copy(next, worlds)
			}
		case "return":
			m.leave(worlds)
			fallthrough
		default:
			for w := range worlds {
				next[m.step(w, s)] = true
			}
		}
		worlds = next
	}
	return worlds
}

func (m model) step(w world, s *statement) world {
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

// source spells a block, with an expectation on each line that makes a lost worker.
func (m model) source(block []*statement) string {
	var out strings.Builder
	for _, s := range block {
		out.WriteString(strings.NewReplacer(
			"TO", fmt.Sprint("v", s.to), "FROM", fmt.Sprint("v", s.from),
			"BODY", m.source(s.body), "ELSE", m.source(s.orElse),
		).Replace(spellings[s.op]))
		if m.lost[s] {
			out.WriteString(" // want `worker`")
		}
		out.WriteString("\n")
	}
	return out.String()
}

var spellings = map[string]string{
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
		m.leave(m.run(body, map[world]bool{{}: true}))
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
