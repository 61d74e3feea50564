package dependency

import (
	"reflect"
	"slices"
)

// contains reports whether value is one of the inputs. It cannot use ==, which
// panics on a worker with a slice, map or function field.
func (in Inputs) contains(value any) bool {
	return slices.ContainsFunc(in.values, func(input inputValue) bool {
		return identical(reflect.ValueOf(input.value), reflect.ValueOf(value))
	})
}

// identical reports whether a is a shallow copy of b. It follows no pointer, since
// another goroutine may be writing to the target.
func identical(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	length, part := reflect.Value.Len, reflect.Value.Index
	switch a.Kind() {
	case reflect.Struct:
		length, part = reflect.Value.NumField, reflect.Value.Field
		fallthrough
	case reflect.Array:
		for i := range length(a) {
			if !identical(part(a, i), part(b, i)) {
				return false
			}
		}
		return true
	case reflect.Interface:
		return identical(a.Elem(), b.Elem())
	case reflect.Slice:
		return a.Pointer() == b.Pointer() && a.Len() == b.Len() && a.Cap() == b.Cap()
	case reflect.Map:
		return a.Pointer() == b.Pointer()
	case reflect.Func:
		// Pointer is the same for all closures of one function. A Value taken out of
		// an interface holds the closure's own address, which a test pins.
		return a.Convert(reflect.TypeFor[any]()).Elem() == b.Convert(reflect.TypeFor[any]()).Elem()
	}
	return a.Equal(b) || !a.Equal(a) && !b.Equal(b) // both NaN
}
