package lostworker

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/analysis/passes/inspect"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// Analyzer reports each worker that, on some path, is never handed on.
var Analyzer = &analysis.Analyzer{
	Name: "lostworker",
	Doc: `report workers that are made and then lost

A worker is any value with the methods Kill() and Wait() error. One that is not
added to a catacomb, listed in a plan's Init, returned, stopped or given to code
that may do so runs on with nobody to stop it. The comment //lostworker:ignore
silences one line.`,
	URL:      "https://pkg.go.dev/github.com/sexton/sexton/catacomb/lostworker",
	Requires: []*analysis.Analyzer{tracer},
	Run:      report,
}

// tracer does the analysis. It is separate from Analyzer because its facts make it
// run on every dependency, where nothing should be reported.
var tracer = &analysis.Analyzer{
	Name:       "lostworkertrace",
	Doc:        "follow each worker from where it is made",
	Requires:   []*analysis.Analyzer{inspect.Analyzer, ctrlflow.Analyzer},
	FactTypes:  []analysis.Fact{new(summary)},
	ResultType: reflect.TypeFor[[]analysis.Diagnostic](),
	Run:        tracePackage,
}

func report(pass *analysis.Pass) (any, error) {
	found := pass.ResultOf[tracer].([]analysis.Diagnostic)
	byFile := make(map[*token.File][]analysis.Diagnostic)
	for _, d := range found {
		lines := pass.Fset.File(d.Pos)
		byFile[lines] = append(byFile[lines], d)
	}
	for _, file := range pass.Files {
		lines := pass.Fset.File(file.FileStart)
		if len(byFile[lines]) == 0 {
			continue
		}
		// A file that cgo has rewritten is marked as generated, but points back to its source.
		if ast.IsGenerated(file) && pass.Fset.Position(file.Package).Filename == lines.Name() {
			continue
		}
		ignored := ignoredLines(lines, file)
		for _, d := range byFile[lines] {
			if !ignored[lineOf(lines, d.Pos)] {
				pass.Report(d)
			}
		}
	}
	return nil, nil
}

// The analysis has three stages. creation.go and starts.go find where a function gets
// a new worker. paths.go and step.go follow it along each path, with uses.go to say what
// each mention does. diagnostic.go and fixes.go report where it is lost. Calls are
// crossed by way of summary.go and roles.go, and fields by way of structs.go.

// A checker holds what is known about one package. Its tables fill on demand,
// since most packages have no workers.
type checker struct {
	pass *analysis.Pass
	info *types.Info
	root inspector.Cursor
	cfgs *ctrlflow.CFGs

	functions map[ast.Node]*function // by *ast.FuncDecl or *ast.FuncLit
	declared  map[*types.Func]*function
	idents    map[types.Object][]inspector.Cursor
	shapes    typeutil.Map // of *shape
	holders   map[holder]use
	closed    map[*types.Var]bool
	owned     map[*types.Var]bool // contexts
	converted lazy[map[*types.Var]bool]
	methods   lazy[map[string]*methodIndex] // by name
}

func tracePackage(pass *analysis.Pass) (any, error) {
	c := &checker{
		pass:      pass,
		info:      pass.TypesInfo,
		root:      pass.ResultOf[inspect.Analyzer].(*inspector.Inspector).Root(),
		cfgs:      pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs),
		functions: make(map[ast.Node]*function),
		declared:  make(map[*types.Func]*function),
		holders:   make(map[holder]use),
		closed:    make(map[*types.Var]bool),
		owned:     make(map[*types.Var]bool),
	}
	var all []*function
	for cur := range c.root.Preorder((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		if f := c.newFunction(cur); f != nil {
			all = append(all, f)
		}
	}
	var found []analysis.Diagnostic
	for _, f := range all {
		f.exportSummary()
		for _, site := range f.creationSites() {
			if d, ok := f.diagnose(site, f.follow(site)); ok {
				found = append(found, d)
			}
		}
	}
	c.exportInterfaceSummaries()
	slices.SortStableFunc(found, func(a, b analysis.Diagnostic) int { return cmp.Compare(a.Pos, b.Pos) })
	return found, nil
}

// identsOf returns the identifiers that declare or refer to a variable, a field or a function.
func (c *checker) identsOf(obj types.Object) []inspector.Cursor {
	if c.idents == nil {
		c.idents = make(map[types.Object][]inspector.Cursor)
		for cur := range c.root.Preorder((*ast.Ident)(nil)) {
			id := cur.Node().(*ast.Ident)
			if v := c.variable(id); v != nil {
				c.idents[v] = append(c.idents[v], cur)
			} else if fn, ok := c.info.ObjectOf(id).(*types.Func); ok {
				c.idents[fn] = append(c.idents[fn], cur)
			}
		}
	}
	return c.idents[obj]
}
