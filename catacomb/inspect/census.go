package inspect

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"runtime/pprof"
	"strings"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/stacks"
)

// The field numbers in pprof's profile.proto that a census reads.
const (
	profileSample, profileLocation, profileFunction, profileString = 2, 4, 5, 6

	sampleLocation, sampleValue, sampleLabel = 1, 2, 3
	labelKey, labelValue                     = 1, 2
	locationID, locationLine                 = 1, 4
	lineFunction, lineNumber                 = 1, 2
	functionID, functionName, functionFile   = 1, 2, 4
)

// A census is the program's labelled goroutines at one moment.
//
// Why not stacks.Take: every page needs one, and the text profile spells out a
// stack for each worker, where the binary one names each function once.
type census struct {
	workers map[string][]sample // by their worker label
	askers  []sample            // those that are calling the root's Report

	texts                [][]byte
	locations, functions map[uint64][]byte
}

// A sample is the goroutines that have one stack and the same labels.
type sample struct {
	goroutines int
	message    []byte
}

func takeCensus(sourceID string) (*census, error) {
	var packed bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&packed, 0) // a Buffer cannot fail
	unpacker, err := gzip.NewReader(&packed)
	if err != nil {
		return nil, err
	}
	profile, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}

	c := &census{workers: make(map[string][]sample), locations: make(map[uint64][]byte), functions: make(map[uint64][]byte)}
	var samples []sample
	for f := range fields(profile) {
		switch f.number {
		case profileSample:
			samples = append(samples, sample{int(integer(f.data, sampleValue)), f.data})
		case profileLocation:
			c.locations[integer(f.data, locationID)] = f.data
		case profileFunction:
			c.functions[integer(f.data, functionID)] = f.data
		case profileString:
			c.texts = append(c.texts, f.data)
		}
	}
	for _, s := range samples {
		for f := range fields(s.message) {
			if f.number != sampleLabel {
				continue
			}
			switch key, value := c.text(f.data, labelKey), c.text(f.data, labelValue); {
			case key == core.Label:
				c.workers[value] = append(c.workers[value], s)
			case key == askerLabel && value == sourceID:
				c.askers = append(c.askers, s)
			}
		}
	}
	return c, nil
}

// text returns the string that a field of a message refers to.
func (c *census) text(message []byte, number uint64) string {
	if i := integer(message, number); i < uint64(len(c.texts)) {
		return string(c.texts[i])
	}
	return ""
}

// counts returns how many goroutines carry each worker label.
func (c *census) counts() map[string]int {
	counts := make(map[string]int, len(c.workers))
	for label, samples := range c.workers {
		for _, s := range samples {
			counts[label] += s.goroutines
		}
	}
	return counts
}

// key is equal for samples that have the same stack.
func (s sample) key() string { return fmt.Sprint(integers(s.message, sampleLocation)) }

// frames returns the stack of s, innermost first. Of the runtime's frames it
// keeps the one that says what the goroutine is blocked on.
func (c *census) frames(s sample) []stacks.Frame {
	var frames []stacks.Frame
	for _, id := range integers(s.message, sampleLocation) {
		for f := range fields(c.locations[id]) {
			if f.number == locationLine {
				function := c.functions[integer(f.data, lineFunction)]
				line := fmt.Sprintf("%s:%d", c.text(function, functionFile), integer(f.data, lineNumber))
				frames = append(frames, stacks.Frame{Func: c.text(function, functionName), Line: line})
			}
		}
	}
	for len(frames) > 1 && strings.HasPrefix(frames[0].Func, "runtime.") && strings.HasPrefix(frames[1].Func, "runtime.") {
		frames = frames[1:]
	}
	return frames
}
