package lifecycle

import (
	"reflect"
)

// IsNil reports whether x is a nil interface, or is or holds a nil pointer.
func IsNil[T any](x T) bool {
	v := reflect.ValueOf(x)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// Comparable reports whether == on v is safe and finds v equal to itself.
func Comparable(v any) bool {
	defer func() { _ = recover() }() // reflect misjudges a field of type [0]func()
	same := v
	return v == same
}
