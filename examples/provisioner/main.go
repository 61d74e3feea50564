//go:build linux || darwin

// Provisioner keeps a fleet of machines running, to show Sexton at work. A machine
// is a disk, which is a folder, and a process that outlives the provisioner as a
// VM would. With no arguments it gives a tour.
//
// Start reading at provisioner.go. README.md describes the commands and the files.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
)

const usage = `Usage:
  provisioner
        Take a tour, in a temporary folder.
  provisioner run -fleet FILE -state DIR [-once] [-listen ADDR]
        Make the machines match FILE as it changes. They stay up on exit.
        -once exits when they match; -listen serves the worker tree and /healthz.
  provisioner check -fleet FILE
        Print the fleet as it is understood.
  provisioner destroy -state DIR
        Remove every machine, and wait until they are gone.
`

type usageError struct{ error }

func main() {
	limit := shutdownGrace + 2*time.Second
	if len(os.Args) < 2 {
		limit += tearDownLimit // of the tour
	}
	switch err := dispatch(untilSignal(limit), os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
	case errors.As(err, new(usageError)):
		fmt.Fprintf(os.Stderr, "provisioner: %v\n\n%s", err, usage)
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "provisioner:", err)
		os.Exit(1)
	}
}

// untilSignal returns a context that ends at SIGINT or SIGTERM. The program then exits
// after limit at the latest, or at a second signal. It says nothing as it does, since a
// full pipe on stderr is one thing that can keep it from ending.
func untilSignal(limit time.Duration) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		select {
		case <-signals:
		case <-time.After(limit):
		}
		os.Exit(1)
	}()
	return ctx
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return takeTour(ctx)
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	switch args[0] {
	case "run":
		file, dir := flags.String("fleet", "", ""), flags.String("state", "", "")
		once, listen := flags.Bool("once", false, ""), flags.String("listen", "", "")
		if err := parseFlags(flags, args[1:], "fleet", "state"); err != nil {
			return err
		}
		return exitError(ctx, run(ctx, *file, *dir, *listen, *once), *once)
	case "check":
		file := flags.String("fleet", "", "")
		if err := parseFlags(flags, args[1:], "fleet"); err != nil {
			return err
		}
		signal.Reset() // there is nothing to shut down, and a pipe can block for ever
		f, err := fleet.Load(*file)
		if err != nil {
			return err
		}
		return f.Print(os.Stdout)
	case "destroy":
		dir := flags.String("state", "", "")
		if err := parseFlags(flags, args[1:], "state"); err != nil {
			return err
		}
		return exitError(ctx, destroy(ctx, *dir), true)
	case "help", "-h", "-help", "--help":
		return flag.ErrHelp
	}
	return usageError{fmt.Errorf("unknown command %q", args[0])}
}

// exitError returns the error that a command should exit with. A signal is the
// normal end of a command that runs indefinitely, even if a machine goes down at the
// same moment, as they all do when the host shuts down.
func exitError(ctx context.Context, err error, mustFinish bool) error {
	switch {
	case err == nil, ctx.Err() == nil, errors.As(err, new(*catacomb.StuckError)):
		return err
	case mustFinish:
		return errors.New("interrupted: run the command again to finish")
	case !errors.Is(err, context.Canceled):
		catacomb.Logger(ctx).Warn("while shutting down", "error", err)
	}
	return nil
}

func parseFlags(flags *flag.FlagSet, args []string, required ...string) error {
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return err
	} else if err != nil {
		return usageError{err}
	}
	if flags.NArg() > 0 {
		return usageError{fmt.Errorf("unexpected argument %q", flags.Arg(0))}
	}
	for _, name := range required {
		if flags.Lookup(name).Value.String() == "" {
			return usageError{fmt.Errorf("%s needs -%s", flags.Name(), name)}
		}
	}
	return nil
}
