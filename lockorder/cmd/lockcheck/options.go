package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const synopsis = "lockcheck [flags] test|run|build|install [go's own flags and arguments]"

const usage = "usage: " + synopsis + `

Lockcheck runs the go command so that every sync.Mutex and sync.RWMutex is
checked for deadlocks, in the module, its dependencies and the standard library.

  -ignore FILE  reports to leave out; default .lockcheck-ignore in the module's root
  -std          also report the known findings in the standard library
  -leaks        also report each goroutine that can never wake
  -shake N      with test: run N times, with delays that provoke hangs
  -seed S       with test: repeat the delays of one such run

For example: lockcheck test ./...
`

// options is the command line.
type options struct {
	ignore string
	std    bool
	leaks  bool
	shake  int
	seed   string

	verb   string   // test, run, build or install
	goArgs []string // what follows the verb
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("lockcheck", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.ignore, "ignore", "", "")
	flags.BoolVar(&o.std, "std", false, "")
	flags.BoolVar(&o.leaks, "leaks", false, "")
	runs := flags.String("shake", "", "")
	flags.StringVar(&o.seed, "seed", "", "")
	if err := flags.Parse(args); err != nil {
		return o, fmt.Errorf("%w (go's own flags follow the command; see lockcheck -h)", err)
	}
	if flags.NArg() == 0 {
		return o, errors.New("no command given; usage: " + synopsis)
	}
	o.verb, o.goArgs = flags.Arg(0), flags.Args()[1:]
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	var errRuns error
	o.shake, errRuns = strconv.Atoi(*runs)

	switch {
	case o.verb == "help":
		return o, flag.ErrHelp
	case !slices.Contains([]string{"test", "run", "build", "install"}, o.verb):
		return o, fmt.Errorf("unknown command %q: want test, run, build or install", o.verb)
	case given["ignore"] && o.ignore == "":
		return o, errors.New("-ignore needs the name of a file")
	case given["shake"] && (errRuns != nil || o.shake < 1):
		return o, fmt.Errorf("-shake %q: want a number of runs, 1 or more", *runs)
	case given["seed"] && (o.seed == "" || strings.Trim(o.seed, "0123456789") != ""):
		return o, fmt.Errorf("-seed %q: want the number that a failing run of -shake printed", o.seed)
	case given["shake"] && given["seed"]:
		return o, errors.New("-seed repeats one run, so it cannot go with -shake")
	case (given["shake"] || given["seed"]) && o.verb != "test":
		return o, fmt.Errorf("-shake and -seed go with test, not %s", o.verb)
	case hasFlag(o.goFlags(), "toolexec"):
		return o, errToolexec
	}
	// Go would build everything and pass these to the tests. The other flags have
	// names that a test may well define.
	for _, name := range []string{"shake", "leaks"} {
		if o.verb == "test" && hasFlag(o.goArgs, name) {
			return o, fmt.Errorf("-%s goes before the word test, or after -args if it is the tests' own", name)
		}
	}
	return o, nil
}

var errToolexec = errors.New("-toolexec cannot be given: lockcheck works by setting it")

// valueFlags are those of go run that take the next argument.
var valueFlags = strings.Fields(`C asmflags buildmode compiler covermode coverpkg exec gccgoflags gcflags
	installsuffix ldflags mod modfile overlay p pgo pkgdir tags toolexec`)

// goFlags returns the arguments among which go looks for flags. For go run they end
// at the package, as the rest are the program's.
func (o options) goFlags() []string {
	for i := 0; o.verb == "run" && i < len(o.goArgs); i++ {
		if !strings.HasPrefix(o.goArgs[i], "-") {
			return o.goArgs[:i]
		}
		if slices.Contains(valueFlags, strings.TrimLeft(o.goArgs[i], "-")) {
			i++
		}
	}
	return o.goArgs
}

// hasFlag reports whether go's own arguments set a flag.
func hasFlag(args []string, name string) bool {
	for _, arg := range args {
		if arg == "-args" || arg == "--" {
			break
		}
		if key, _, _ := strings.Cut(arg, "="); key == "-"+name || key == "--"+name {
			return true
		}
	}
	return false
}

// cutChdir splits off go's -C flag, which must stay first.
func cutChdir(args []string) (chdir, rest []string) {
	switch {
	case len(args) == 0 || !hasFlag(args[:1], "C"):
		return nil, args
	case strings.Contains(args[0], "=") || len(args) == 1:
		return args[:1], args[1:]
	}
	return args[:2], args[2:]
}
