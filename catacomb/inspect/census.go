package inspect

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"iter"
	"runtime/pprof"

	"github.com/sexton/sexton/internal/core"
)

// The field numbers in pprof's profile.proto that a census reads.
const (
	profileSample, profileString = 2, 6
	sampleValue, sampleLabel     = 2, 3
	labelKey, labelValue         = 1, 2
)

// takeCensus counts the program's goroutines by their worker label.
//
// Why not stacks.Take: every page needs a census, and the text profile spells
// out a stack for each worker, where the binary one names each function once.
func takeCensus() map[string]int {
	var packed bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&packed, 0) // a Buffer cannot fail
	unpacker, err := gzip.NewReader(&packed)
	if err != nil {
		return nil
	}
	profile, err := io.ReadAll(unpacker)
	if err != nil {
		return nil
	}

	var texts, samples [][]byte
	for f := range fields(profile) {
		switch f.number {
		case profileString:
			texts = append(texts, f.data)
		case profileSample:
			samples = append(samples, f.data)
		}
	}
	census := make(map[string]int, len(samples))
	for _, sample := range samples {
		goroutines := int(integer(sample, sampleValue))
		for f := range fields(sample) {
			if f.number != sampleLabel {
				continue
			}
			key, value := integer(f.data, labelKey), integer(f.data, labelValue)
			if max(key, value) < uint64(len(texts)) && string(texts[key]) == core.Label {
				census[string(texts[value])] += goroutines
			}
		}
	}
	return census
}

// A field is one field of a protocol buffer: an integer, or else bytes.
type field struct {
	number, value uint64
	data          []byte
}

// fields stops at a wire type that profiles do not use.
func fields(message []byte) iter.Seq[field] {
	const varint, delimited = 0, 2
	return func(yield func(field) bool) {
		for rest := message; ; {
			tag, n := binary.Uvarint(rest)
			if n <= 0 {
				return
			}
			value, m := binary.Uvarint(rest[n:])
			if m <= 0 {
				return
			}
			rest = rest[n+m:]
			f := field{number: tag >> 3, value: value}
			if tag&7 == delimited && value <= uint64(len(rest)) {
				f.data, rest = rest[:value], rest[value:]
				f.value, _ = binary.Uvarint(f.data) // the first of a packed list
			} else if tag&7 != varint {
				return
			}
			if !yield(f) {
				return
			}
		}
	}
}

func integer(message []byte, number uint64) uint64 {
	for f := range fields(message) {
		if f.number == number {
			return f.value
		}
	}
	return 0
}
