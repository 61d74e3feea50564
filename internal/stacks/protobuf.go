package stacks

import (
	"encoding/binary"
	"iter"
)

// A field is one field of a protocol buffer: an integer, or else bytes.
type field struct {
	number, value uint64
	data          []byte
}

// fields yields the fields of a message, up to any wire type that profiles do not use.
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

// repeated yields each nested message with the given field number.
func repeated(message []byte, number uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for f := range fields(message) {
			if f.number == number && !yield(f.data) {
				return
			}
		}
	}
}

func intField(message []byte, number uint64) uint64 {
	for f := range fields(message) {
		if f.number == number {
			return f.value
		}
	}
	return 0
}

// appendPacked appends a repeated integer field to list as varints, whether or
// not the message has it packed.
func appendPacked(list, message []byte, number uint64) []byte {
	for f := range fields(message) {
		switch {
		case f.number != number:
		case f.data != nil:
			list = append(list, f.data...)
		default:
			list = binary.AppendUvarint(list, f.value)
		}
	}
	return list
}

func varints(list []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for rest := list; ; {
			value, n := binary.Uvarint(rest)
			if n <= 0 || !yield(value) {
				return
			}
			rest = rest[n:]
		}
	}
}
