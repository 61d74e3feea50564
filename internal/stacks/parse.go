package stacks

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"strings"
)

// The field numbers in pprof's profile.proto that are read here.
const (
	profileSample, profileLocation, profileFunction, profileString = 2, 4, 5, 6

	sampleLocation, sampleValue, sampleLabel = 1, 2, 3
	labelKey, labelValue                     = 1, 2
	locationID, locationLine                 = 1, 4
	lineFunction, lineNumber                 = 1, 2
	functionID, functionName, functionFile   = 1, 2, 4
)

// capture returns the goroutine profile as a protocol buffer. That format lists each
// function once, while the text format repeats a stack for every worker.
func capture() []byte {
	var compressed bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&compressed, 0) // a Buffer cannot fail
	var message []byte
	reader, err := gzip.NewReader(&compressed)
	if err == nil {
		message, err = io.ReadAll(reader)
	}
	if err != nil {
		panic(fmt.Errorf("runtime/pprof wrote a profile that is not gzip: %w", err))
	}
	return message
}

// tables are the parts of a profile that its samples refer to.
type tables struct {
	stringTable          []string
	locations, functions map[uint64][]byte
}

func parse(message []byte) *Profile {
	t := tables{locations: make(map[uint64][]byte), functions: make(map[uint64][]byte)}
	for f := range fields(message) {
		switch f.number {
		case profileLocation:
			t.locations[intField(f.data, locationID)] = f.data
		case profileFunction:
			t.functions[intField(f.data, functionID)] = f.data
		case profileString:
			t.stringTable = append(t.stringTable, string(f.data))
		}
	}

	p := &Profile{byLabel: make(map[string]map[string][]Group)}
	stacks := make(map[string]Group) // by their locations
	var locations []byte
	for sample := range repeated(message, profileSample) {
		labels := t.labels(sample)
		if labels == nil {
			continue
		}
		locations = appendPacked(locations[:0], sample, sampleLocation)
		g, seen := stacks[string(locations)]
		if !seen {
			g = Group{Frames: t.frames(locations), StackID: len(stacks)}
			stacks[string(locations)] = g
		}
		g.Count, g.Labels = int(intField(sample, sampleValue)), labels
		for key, value := range labels {
			if p.byLabel[key] == nil {
				p.byLabel[key] = make(map[string][]Group)
			}
			p.byLabel[key][value] = append(p.byLabel[key][value], g)
		}
	}
	return p
}

// stringField looks up a field of a message in the string table.
func (t *tables) stringField(message []byte, number uint64) string {
	if i := intField(message, number); i < uint64(len(t.stringTable)) {
		return t.stringTable[i]
	}
	return ""
}

func (t *tables) labels(sample []byte) (labels map[string]string) {
	for label := range repeated(sample, sampleLabel) {
		if labels == nil {
			labels = make(map[string]string)
		}
		labels[t.stringField(label, labelKey)] = t.stringField(label, labelValue)
	}
	return labels
}

func (t *tables) frames(locations []byte) (frames []Frame) {
	for id := range varints(locations) {
		for line := range repeated(t.locations[id], locationLine) { // several if inlined
			function := t.functions[intField(line, lineFunction)]
			frames = append(frames, Frame{
				Func: withoutTypeArguments(t.stringField(function, functionName)),
				Line: fmt.Sprintf("%s:%d", t.stringField(function, functionFile), intField(line, lineNumber)),
			})
		}
	}
	// Drop the runtime's own innermost frames, such as gopark.
	return frames[max(0, slices.IndexFunc(frames, func(f Frame) bool {
		return !strings.HasPrefix(f.Func, "runtime.") && !strings.HasPrefix(f.Func, "internal/runtime/")
	})):]
}

// withoutTypeArguments writes F[go.shape.int] as a panic does, F[...].
func withoutTypeArguments(name string) string {
	from, to := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']')
	if from < 0 || to < from {
		return name
	}
	return name[:from] + "[...]" + name[to+1:]
}
