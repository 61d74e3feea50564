package inspect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/stacks"
)

func TestLocateNamesTheProgramsOwnFrame(t *testing.T) {
	const (
		lock = "sync.(*Mutex).Lock"
		bolt = "go.etcd.io/bbolt.(*DB).Update"
		http = "net/http.(*Client).Do"
	)
	for name, c := range map[string]struct {
		main   string
		frames []string // innermost first
		want   string
	}{
		"inside a library":          {"example.com/app", []string{lock, bolt, "example.com/app/store.Save", "main.run"}, "store.Save"},
		"a module with no dot":      {"app", []string{lock, bolt, "app/store.Save"}, "store.Save"},
		"that module's own root":    {"app", []string{http, "app.Fetch", "main.run"}, "app.Fetch"},
		"a dot in its last part":    {"example.com/app.v2", []string{bolt, "example.com/app%2ev2.Save", "main.run"}, "app%2ev2.Save"},
		"called back by a library":  {"app", []string{lock, "app.Reconcile", bolt}, "app.Reconcile"},
		"a dependency inside it":    {"example.com", []string{"example.com/sdk/rpc.Call", "example.com/store.Save"}, "store.Save"},
		"through Sexton":            {"app", []string{sexton + "/lockorder.(*Mutex).Lock", "app.Save"}, "app.Save"},
		"another of its modules":    {"app", []string{lock, bolt, "example.com/sdk/rpc.Call", "example.com/sdk.Run"}, "rpc.Call"},
		"no build information":      {"", []string{lock, bolt, "corp.io/store.Save"}, "store.Save"},
		"only the standard library": {"app", []string{lock, http}, "http.(*Client).Do"},
	} {
		for _, goroot := range []string{"/go/src/", ""} { // without -trimpath, and with it
			var frames []stacks.Frame
			for _, function := range append(c.frames, sexton+"/internal/lifecycle.guard") {
				dir := "/home/"
				if function == lock || function == http {
					dir = goroot
				}
				frames = append(frames, stacks.Frame{Func: function, Line: dir + "file.go:7"})
			}
			p := program{main: c.main, goroot: goroot, modules: map[string]bool{c.main: true, "example.com/sdk": true}}
			assert.Equal(t, c.want, strings.TrimSuffix(p.locate(frames), " (file.go:7)"), name)
		}
	}
}
