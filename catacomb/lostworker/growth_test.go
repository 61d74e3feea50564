package lostworker_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// A unit has one use of each rule, and loses two workers. The units of a package
// also share a type, an interface method, a config and a chain of calls, so that a
// rule which looked at all of one of those for each unit would show.
const unit = `
type source# interface {
	open(context.Context) (api.Watcher, error)
}

type client# struct{ api.Service }

func (c *client#) open(ctx context.Context) (api.Watcher, error) { return c.WatchDisks(ctx) }

type Config# struct {
	Listed, Forgotten api.Watcher
}

type worker# struct {
	catacomb catacomb.Catacomb
	config   Config#
	kept     api.Watcher
}

func New#(config Config#) (*worker#, error) {
	w := &worker#{config: config}
	return w, catacomb.Invoke(catacomb.Plan{Site: &w.catacomb, Init: []catacomb.Worker{config.Listed}})
}

func (w *worker#) loop(ctx context.Context, s source#) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.kept, err = s.open(ctx); err != nil {
		return err
	}
	<-w.kept.Changes()
	<-w.config.Forgotten.Changes()
	return nil
}

func (h *hub) Start#() (*worker#, error) {
	h.shared = api.NewTicker()
	<-h.shared.Changes()
	pass#(Shared{W: api.NewTicker()})
	return New#(Config#{
		Listed:    api.NewTicker(),
		Forgotten: api.NewTicker(),
	})
}

func pass#(s Shared) { <-s.W.Changes(); passNEXT(s) }
`

// packageOf returns a program of one package, with the given number of units.
func packageOf(t testing.TB, units int) program {
	var source strings.Builder
	source.WriteString(`package units

import ("foreign/api"; "standin/context"; "standin/juju/catacomb")

type hub struct{ catacomb catacomb.Catacomb; shared api.Watcher }

type Shared struct{ W api.Watcher }
`)
	for i := range units {
		source.WriteString(strings.NewReplacer("#", strconv.Itoa(i), "NEXT", strconv.Itoa(i+1)).Replace(unit))
	}
	fmt.Fprintf(&source, "func pass%d(s Shared) { s.W.Kill() }\nfunc (h *hub) stop() { h.shared.Kill() }\n", units)
	return programOf(t, source.String())
}

func programOf(t testing.TB, source string) program {
	p, err := loadFixtures()
	require.NoError(t, err)
	file, err := parser.ParseFile(p.fset, "units.go", source, parser.SkipObjectResolution)
	require.NoError(t, err)
	// This fixture has the same imports.
	pkg := *p.pkgs[slices.IndexFunc(p.pkgs, func(pkg *packages.Package) bool { return pkg.PkgPath == "foreign/fields" })]
	pkg.Syntax = []*ast.File{file}
	require.Empty(t, typeCheck(&pkg))
	return program{fset: p.fset, pkgs: []*packages.Package{&pkg}}
}

// Allocations stand in for steps, since they do not depend on the machine's load.
func TestWorkIsLinearInThePackage(t *testing.T) {
	allocations := func(units int) float64 {
		p := packageOf(t, units)
		return testing.AllocsPerRun(1, func() { require.Len(t, p.analyze(t), 2*units) })
	}
	assert.Less(t, allocations(50), 10.5*allocations(5))
}

func TestWorkIsLinearInWideTypes(t *testing.T) {
	if !*slow {
		t.Skip("needs -real: it is slow under -race")
	}
	for name, source := range map[string]struct{ head, field, tail, each string }{
		"fields and functions": {
			head: "type Config struct {", field: "W# api.Watcher\n", tail: "}\n",
			each: "func Read#(c Config) { <-c.W#.Changes() }\n",
		},
		"interfaces and implementations": {
			each: `type source# interface { open() api.Watcher; only#() }
type client# struct{}
func (client#) open() api.Watcher { return api.NewTicker() }
func (client#) only#() {}
func use#(s source#) api.Watcher { return s.open() }
`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			allocated := func(n int) (count, bytes uint64) {
				repeat := func(text string) (all string) {
					for i := range n {
						all += strings.ReplaceAll(text, "#", strconv.Itoa(i))
					}
					return all
				}
				p := programOf(t, "package units\nimport \"foreign/api\"\n"+source.head+repeat(source.field)+source.tail+repeat(source.each))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				p.analyze(t)
				runtime.ReadMemStats(&after)
				return after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc
			}
			count, bytes := allocated(100)
			largeCount, largeBytes := allocated(1000)
			assert.Less(t, largeCount, 15*count)
			assert.Less(t, largeBytes, 15*bytes)
		})
	}
}

func BenchmarkGrowth(b *testing.B) {
	for _, units := range []int{200, 2000} {
		b.Run(strconv.Itoa(units), func(b *testing.B) {
			p := packageOf(b, units)
			b.ReportAllocs()
			for b.Loop() {
				p.analyze(b)
			}
		})
	}
}
