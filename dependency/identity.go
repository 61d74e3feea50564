package dependency

import (
	"reflect"
	"slices"
)

// holds reports whether value is one of the inputs itself. It cannot use ==, which
// panics on a worker that holds a slice, a map or a function.
func (in Inputs) holds(value any) bool {
	return slices.ContainsFunc(in.values, func(input inputValue) bool {
		return reflect.TypeOf(input.value) == reflect.TypeOf(value) && identical(addressable(input.value), addressable(value))
	})
}

func addressable(x any) reflect.Value {
	v := reflect.New(reflect.TypeOf(x)).Elem()
	v.Set(reflect.ValueOf(x))
	return v
}

// identical reports whether a is a copy of b, which has the same type. It follows
// no pointer, since what one leads to may be in use.
func identical(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			if !identical(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Array:
		for i := range a.Len() {
			if !identical(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	}
	// Not Value.Pointer, which is the same for all closures of one function.
	return bytesOf(a).Equal(bytesOf(b))
}

func bytesOf(v reflect.Value) reflect.Value {
	array := reflect.ArrayOf(int(v.Type().Size()), reflect.TypeFor[byte]())
	return reflect.NewAt(array, v.Addr().UnsafePointer()).Elem()
}
