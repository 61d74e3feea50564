package catacombtest_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// scenario holds the words that tell a child process what to do.
const scenario = "CATACOMBTEST_SCENARIO"

func has(word string) bool { return strings.Contains(os.Getenv(scenario), word) }

func TestMain(m *testing.M) {
	var opts []goleak.Option
	if has("ignore") {
		opts = append(opts, goleak.IgnoreAnyFunction("github.com/sexton/sexton/catacomb/catacombtest_test.leak"))
	}
	if has("cleanup") {
		opts = append(opts, goleak.Cleanup(func(code int) {
			fmt.Println("cleanup got", code)
			os.Exit(code)
		}))
	}
	catacombtest.Main(m, opts...)
}

func leak() { select {} }

func invert() {
	var a, b lockorder.Mutex
	for _, order := range [][2]*lockorder.Mutex{{&a, &b}, {&b, &a}} {
		order[0].Lock()
		order[1].Lock()
		order[0].Unlock()
		order[1].Unlock()
	}
}

func act(t *testing.T) {
	if has("record") {
		lockordertest.Record(t)
	}
	if has("leak") {
		go leak()
	}
	if has("invert") {
		invert()
	}
	if has("fail") {
		t.Fail()
	}
}

func TestMainFailsOnLeaksAndViolationsAndHidesNeither(t *testing.T) {
	if os.Getenv(scenario) != "" {
		act(t)
		return
	}
	if hook.Locks == nil {
		t.Skip("locks are not checked in this build")
	}
	name := t.Name()
	for words, want := range map[string]struct {
		code            int
		leak, violation bool
	}{
		"leak":                              {1, true, false},
		"leak invert cleanup":               {1, true, true},
		"leak invert ignore":                {1, false, true},
		"invert fail":                       {1, false, true},
		"leak invert ignore record cleanup": {0, false, false},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(os.Args[0], "-test.run=^"+name+"$")
			cmd.Env = append(os.Environ(), scenario+"="+words, "GORACE=atexit_sleep_ms=0")
			bytes, _ := cmd.CombinedOutput()
			out := string(bytes)
			assert.Equal(t, want.code, cmd.ProcessState.ExitCode(), out)
			assert.Equal(t, want.leak, strings.Contains(out, "found unexpected goroutines"), out)
			assert.Equal(t, want.violation, strings.Contains(out, "catacombtest: "), out)
			assert.Equal(t, strings.Contains(words, "cleanup"), strings.Contains(out, fmt.Sprint("cleanup got ", want.code)), out)
		})
	}
}
