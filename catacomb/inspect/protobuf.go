package inspect

import (
	"encoding/binary"
	"iter"
)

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

// integers returns a repeated field, whether or not it is packed.
func integers(message []byte, number uint64) []uint64 {
	var list []uint64
	for f := range fields(message) {
		if f.number == number && f.data == nil {
			list = append(list, f.value)
		}
		for rest := f.data; f.number == number && len(rest) > 0; {
			value, n := binary.Uvarint(rest)
			if n <= 0 {
				break
			}
			list, rest = append(list, value), rest[n:]
		}
	}
	return list
}
