package lostworker

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file carries a worker in a struct across a call: into the callee's body, or
// through its summary if it is in another package.

// maxWorkerFields bounds the workers of one struct type that a summary tells of, so that
// its fields and the functions that take it do not multiply. The rest are handed on.
const maxWorkerFields = 64

// A fieldInUse is a worker in a struct parameter that a function does not hand on.
type fieldInUse struct {
	Param int // as in a summary's Params
	Path  fieldPath
	Read  bool // otherwise it is ignored
}

// useAsConfig returns what a call does with a worker in its i'th argument.
func (c *checker) useAsConfig(call *ast.CallExpr, i int, path fieldPath) use {
	local, fn := c.callee(call)
	if fn != nil && fn.Signature().Params().Len() != len(call.Args) || c.argument(call, i+1) == nil {
		return handedOn // the arguments do not line up with the parameters
	}
	u := c.useByCallee(local, fn, i+1, path)
	if u.effect == reads {
		u.omittedBy = fn
	}
	return u
}

// useByCallee returns what a function does with a worker in one of its parameters.
// The function is as [checker.callee] returns it.
func (c *checker) useByCallee(local *function, fn *types.Func, param int, path fieldPath) use {
	if local != nil {
		if local.sig.Variadic() && param >= local.sig.Params().Len() {
			return handedOn
		}
		return c.useOfHolder(at(local.params(), param), path)
	}
	if fn == nil {
		return handedOn
	}
	fields := c.imported(fn).Fields
	i := slices.IndexFunc(fields, func(f fieldInUse) bool { return f.Param == param && slices.Equal(f.Path, path) })
	switch {
	case i < 0:
		return handedOn
	case fields[i].Read:
		return use{effect: reads}
	}
	return use{}
}

// fieldsInUse returns the Fields of f's summary.
func (f *function) fieldsInUse() (all []fieldInUse) {
	if !f.obj.Exported() || inSexton(f.pass.Pkg) {
		return nil
	}
	for i, v := range f.params() {
		if v == nil {
			continue
		}
		for _, path := range f.workerFields(v.Type(), maxFieldDepth) {
			if u := f.useOfHolder(v, path); u.effect != escapes {
				all = append(all, fieldInUse{Param: i, Path: path, Read: u.effect == reads})
			}
		}
	}
	return all
}

// workerFields returns where in a struct another package can put a worker.
func (c *checker) workerFields(t types.Type, depth int) []fieldPath {
	if depth == 0 || !isStruct(deref(t)) {
		return nil
	}
	return c.shapeOf(t).workerFields[depth].get(nil, func() (all []fieldPath) {
		for _, field := range fieldsOf(t) {
			switch {
			case !field.Exported():
			case c.holdsWorker(field):
				all = append(all, fieldPath{field.Name()})
			default:
				for _, rest := range c.workerFields(field.Type(), depth-1) {
					all = append(all, append(fieldPath{field.Name()}, rest...))
				}
			}
			if len(all) >= maxWorkerFields {
				return all[:maxWorkerFields]
			}
		}
		return all
	})
}
