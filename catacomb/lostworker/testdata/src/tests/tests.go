// Package tests has tests that expect constructors to fail. A line comment
// makes this a test file, since a real one would load the standard library.
package tests

import (
	"example.com/sexton/catacomb"
	"lib"
	"standin/errors"
)

//line tests_test.go:12
type T interface {
	Errorf(string, ...any)
	Fatal(...any)
}

func Error(T, error)   {}
func NoError(T, error) {}
func Panics(T, func()) {}

func expectsFailure(t T) {
	_, err := lib.New()
	if !errors.IsNotFound(err) {
		t.Fatal(err)
	}
}

func assertsFailure(t T) {
	_, err := lib.New()
	Error(t, err)
	var c catacomb.Catacomb
	Error(t, catacomb.Invoke(nil, catacomb.Plan{Site: &c}))
	Panics(t, func() { lib.Must() })
}

func tryIt() error {
	_, err := lib.New()
	return err
}

func table(t T, wantErr bool) {
	w, err := lib.New()
	if wantErr {
		if err == nil {
			t.Errorf("no error")
		}
		return
	}
	w.Kill()
}

func assertsSuccess(t T) {
	_, err := lib.New() // want `is discarded`
	NoError(t, err)
	w, err := lib.New() // want `never stopped`
	NoError(t, err)
	<-w.Changes()
}
