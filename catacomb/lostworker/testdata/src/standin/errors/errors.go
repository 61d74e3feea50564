// Package errors stands in for the standard and Juju packages of that name.
package errors

var ErrGone error

func New(string) error          { return ErrGone }
func Is(err, target error) bool { return err == target }
func IsNotFound(err error) bool { return err == ErrGone }
func Trace(err error) error     { return err }
func Code(err error) int        { return 0 }
func Succeeded(err error) bool  { return err == nil }
func Die(err error)             { panic(err) }
