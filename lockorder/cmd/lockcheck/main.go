// Lockcheck finds the deadlocks of a Go program, with no change to its source.
// It runs the go command so that every sync.Mutex and sync.RWMutex is checked,
// in the module, its dependencies and the standard library, by the checker of
// package lockorder.
//
// Usage:
//
//	lockcheck [flags] test|run|build|install [go's own flags and arguments]
//
// The flags are:
//
//	-ignore file
//		Leave out the reports that file lists. The default is
//		.lockcheck-ignore in the module's root.
//	-std
//		Also report the known findings in the standard library.
//	-leaks
//		Also report each goroutine that can never wake, whether or not
//		a lock is involved.
//	-shake n
//		With test: run n times, with delays that provoke hangs.
//	-seed s
//		With test: repeat the delays of one such run.
//
// A report is printed at once, and fails the test that made it. A program exits
// with status 66 at its end, or at once if it has hung.
//
// The manual is docs/lockcheck.md in Sexton's repository.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
)

const (
	exitUsage    = 2  // lockcheck itself could not go on
	exitReported = 66 // a checked program made a report; -race uses the same
)

func main() {
	err := run(os.Args[1:])
	var exit *exec.ExitError
	switch {
	case err == nil:
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
	case errors.Is(err, errReported):
		os.Exit(exitReported)
	case errors.As(err, &exit): // it has said why
		os.Exit(max(exit.ExitCode(), 1))
	default:
		say("%v", err)
		os.Exit(exitUsage)
	}
}

func run(args []string) error {
	// The go command calls lockcheck back by these two words.
	if len(args) > 1 && args[0] == "toolexec" {
		return runTool(args[1], args[2:])
	}
	if len(args) > 1 && args[0] == "exec" {
		return runProgram(args[1], args[2:])
	}
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	cmd, err := newGoCommand(opts)
	if err != nil {
		return err
	}
	defer cmd.work.remove()
	if opts.shake > 0 || opts.seed != "" {
		return shake(cmd)
	}
	return cmd.run()
}

// say writes a line to standard error. Standard output is the go command's
// alone, so that go test -json stays valid.
func say(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "lockcheck: "+format+"\n", args...)
}
