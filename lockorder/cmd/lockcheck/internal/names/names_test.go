package names_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/names"
)

var imports = map[string]string{
	"sync": `package sync
		type Mutex struct{}
		func (*Mutex) Lock()
		func (*Mutex) TryLock() bool
		type RWMutex struct{ Mutex }
		func (*RWMutex) RLock()
		func (*RWMutex) RLocker() Locker
		type Locker interface{ Lock() }
		type Cond struct{ L Locker }
		type Once struct{}
		func (*Once) Do(func())`,
	"example.com/dep": `package dep
		import "sync"
		var Global sync.Mutex
		type inner struct{ sync.Mutex }
		type Outer struct{ *inner }`,
}

// Each line that takes a lock ends with its name. A ? marks a provisional one.
const source = `package p
import ("sync"; "example.com/dep")

type T struct {
	mu      sync.Mutex
	rw      sync.RWMutex
	ptr     *sync.Mutex
	cond    *sync.Cond
	shards  [4]sync.Mutex
	byKey   map[string]*sync.Mutex
	state   struct{ sync.Mutex }
	once    sync.Once
	wrapped tracedMutex
	clock   Clock
}
type Alias = T
type Box[V any] struct{ mu sync.Mutex; sync.RWMutex }
type Clock struct{ sync.Mutex }
type file struct{}
func (file) Lock()
func (file) Do(func())

type tracedMutex struct{ mu sync.Mutex }
func (m *tracedMutex) Lock() {
	m.mu.Lock() // wrapper
}

var global sync.Mutex
var anonymous struct{ mu sync.Mutex }
var _ = global.TryLock() // instance p.global

func get() *T
func find() *sync.Mutex

func (t *T) method(a *Alias, b Box[int], o dep.Outer, l sync.Locker) {
	t.mu.Lock()             // class p.T.mu
	t.rw.RLock()            // class p.T.rw
	t.rw.RLocker().Lock()   // class p.T.rw
	b.RLocker().Lock()      // class p.Box.RWMutex
	a.mu.Lock()             // class p.T.mu
	get().mu.Lock()         // class p.T.mu
	(&t.mu).Lock()          // class p.T.mu
	defer t.mu.Lock()       // class p.T.mu
	b.mu.Lock()             // class p.Box.mu
	t.ptr.Lock()            // class? p.T.ptr
	t.cond.L.Lock()         // class? p.T.cond.L
	t.shards[1].Lock()      // class p.T.shards
	t.byKey["k"].Lock()     // class? p.T.byKey
	t.state.Lock()          // class p.T.state.Mutex
	t.once.Do(nil)          // instance p.T.once
	t.wrapped.Lock()        // class p.T.wrapped
	t.clock.Lock()          // class p.Clock.Mutex
	o.Lock()                // class dep.inner.Mutex
	dep.Global.Lock()       // instance dep.Global
	anonymous.mu.Lock()     // instance p.anonymous.mu
	l.Lock()                // instance? p.T.method.l
	var local sync.Mutex
	local.Lock()            // instance p.T.method.local
	alias := &t.mu
	alias.Lock()            // class? p.T.mu
	t.mu.Lock(); a.mu.Lock() // class p.T.mu
	t.mu.
		Lock()              // class p.T.mu

	t.mu.Lock(); t.rw.Lock()
	find().Lock()
	file{}.Lock()
	file{}.Do(nil)
	undefined.Lock()
}
`

type importer struct{ fset *token.FileSet }

func (im importer) Import(path string) (*types.Package, error) {
	file, err := parser.ParseFile(im.fset, path, imports[path], 0)
	if err != nil {
		return nil, err
	}
	pkg, _ := (&types.Config{Importer: im, Error: func(error) {}}).Check(path, im.fset, []*ast.File{file}, nil)
	return pkg, nil
}

func TestLocksAreNamedForWhatDeclaresThem(t *testing.T) {
	want, got := map[int]string{}, map[int]string{}
	for i, line := range strings.Split(source, "\n") {
		if _, name, ok := strings.Cut(line, "// "); ok {
			want[i+1] = name
		}
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "p.go", source, 0)
	require.NoError(t, err)
	for _, site := range names.Find(fset, []*ast.File{file}, "example.com/p", importer{fset}) {
		got[site.Line] = site.Name.String()
	}
	assert.Equal(t, want, got)
}
