package lockorder_test

import (
	"context"
	"flag"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var e2e = flag.Bool("e2e", false, "also run the tests that run the go command")

func slow(t *testing.T) {
	if !*e2e {
		t.Skip("needs -e2e")
	}
}

func TestVetSeesACopiedLock(t *testing.T) {
	slow(t)
	for _, tags := range []string{"", "lockorder_off"} {
		out, _ := exec.CommandContext(t.Context(), "go", "vet", "-copylocks", "-tags="+tags, "./testdata/copied").CombinedOutput()
		for _, name := range []string{"Mutex", "MutexOf", "RWMutex", "RWMutexOf"} {
			assert.Contains(t, string(out), " "+name+" passes lock by value", "tags: %s", tags)
		}
	}
}

func TestOffBuildLinksNoChecker(t *testing.T) {
	slow(t)
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags=lockorder_off", ".", "../catacomb/inspect").Output()
	assert.NoError(t, err)
	assert.Contains(t, string(out), "/lockorder\n")
	assert.NotRegexp(t, `/lockcheck(/graph|/goruntime)?\n|/goid\n`, string(out))
}

func TestAProgramThatIsWhollyBlockedReportsEachHoldAndThenCrashes(t *testing.T) {
	slow(t)
	program := filepath.Join(t.TempDir(), "asleep.exe")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./testdata/asleep").CombinedOutput()
	require.NoError(t, err, "%s", out)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out, _ = exec.CommandContext(ctx, program).CombinedOutput()
	assert.Regexp(t, "^LongWait\nLongWait\n(Stuck\n)?fatal error: all goroutines are asleep", string(out))
}
