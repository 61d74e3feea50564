// Package core is the back door of package catacomb: what the other packages
// of this module need from it, and users must not see.
//
// A worker of this module keeps its catacomb in a private field, and embeds a
// [Handle] through which an owner finds it. An inert worker also holds an
// [Inert]:
//
//	type handle = core.Handle // embedded under a name that is not exported
//
//	type Thing struct {
//		handle
//		inert core.Inert
//		c     catacomb.Catacomb
//	}
//
//	func New(name string) *Thing {
//		t := new(Thing)
//		t.handle = core.NewHandle(t, &t.c, &t.inert)
//		t.inert.Init("thing", name, t.start)
//		return t
//	}
//
//	func (t *Thing) start(ctx context.Context) error {
//		return catacomb.Invoke(ctx, catacomb.Plan{Site: &t.c /* ... */})
//	}
//
//	func (t *Thing) Kill()       { t.c.Kill() }
//	func (t *Thing) Wait() error { return t.inert.Wait(&t.c) }
//	func (t *Thing) Use() error  { return t.inert.Check() }
package core
