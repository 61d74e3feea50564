package instrument

import "strings"

// Settings are the options that a checked program needs. The linker puts them in
// it, so they go wherever the program does, and a change of them compiles nothing.
type Settings struct {
	Std     bool     // report the known findings in the standard library
	Leaks   bool     // report every goroutine that can never wake
	Ignored []string // lines of the ignore file, with no quotes, commas or semicolons
}

// LinkerFlag returns the flag that sets the variable that _std/sync/report.go
// reads. It has no spaces, so a response file needs no quotes for it.
func (s Settings) LinkerFlag() string {
	var entries []string
	if s.Std {
		entries = append(entries, "std")
	}
	if s.Leaks {
		entries = append(entries, "leaks")
	}
	value := strings.ReplaceAll(strings.Join(append(entries, s.Ignored...), ";"), " ", ",")
	return "-X=sync." + prefix + "settings=;" + value + ";"
}
