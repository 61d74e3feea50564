package instrument

import (
	"bytes"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// A program may use Sexton too, and of any version.

// joinLockorder sends the violations that lockorder would log to lockcheck, unless
// it is lockorder that is being tested.
func (c *compilation) joinLockorder() error {
	if slices.ContainsFunc(c.paths, isTest) {
		return nil
	}
	return c.add(embedded("lockorder"))
}

const (
	hookPath    = checkerPath + "/hook"
	groupLayout = "struct{Path string; Parent sync/atomic.Pointer[" + hookPath + ".Group]}"
)

var hookCall = regexp.MustCompile(`hook\.Locks\.(\w+)`)

// joinCatacombs has catacombs tell lockcheck who waits for them, so that a cycle
// through one and a plain mutex is a Deadlock. The collector cannot prove that hang
// while a live owner or context reaches the catacomb. It changes nothing in a
// version whose hooks are not those of _std/lifecycle.
func (c *compilation) joinCatacombs() error {
	im, err := c.newImporter(token.NewFileSet())
	if err != nil {
		return err
	}
	hook, _ := im.Import(hookPath)
	if hook == nil {
		return nil
	}
	if group := hook.Scope().Lookup("Group"); group == nil || types.TypeString(group.Type().Underlying(), nil) != groupLayout {
		return nil
	}
	files, changed := embedded("lifecycle"), map[string][]byte{}
	for path, source := range c.sources {
		if isTest(path) || !bytes.Contains(source, []byte("hook.Locks")) {
			continue
		}
		for _, call := range hookCall.FindAllSubmatch(source, -1) {
			if !bytes.Contains(files["groups.go"], []byte(") "+string(call[1])+"(")) {
				return nil
			}
		}
		changed[path] = bytes.ReplaceAll(source, []byte("hook.Locks"), []byte("lockcheckWith(hook.Locks)"))
	}
	if err := c.replace(changed); err != nil {
		return err
	}
	return c.add(files)
}
