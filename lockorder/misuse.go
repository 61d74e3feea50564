package lockorder

import (
	"fmt"
	"reflect"
)

// These mistakes panic whether or not checking is on.

func checkDistinct[A, B any]() {
	if t := reflect.TypeFor[A](); t == reflect.TypeFor[B]() {
		panic(fmt.Sprintf("lockorder: Before[%v, %[1]v]: a class cannot come before itself", t))
	}
}

func checkSize(name string, n int64) {
	if n < 0 {
		panic(fmt.Sprintf("lockorder: NewSemaphore(%q, %d): the size must not be negative", name, n))
	}
}
