package ledgertest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/errtree"
)

// TestKind checks a [ledger.Kind], and the create function that goes with it, against
// the real provider. It fails t, and names the mistake, if:
//
//   - List lacks a resource after Settle, for its owner or for all; gives one no token,
//     or not the ID that create returned; hides a failure; or keeps one that is gone.
//   - Create makes two resources in one call, or in two if the kind is Idempotent; or
//     returns [ledger.NotCreated] for a timeout that made one.
//   - Delete removes a resource that has another token, or fails for one that is gone
//     or whose ID is not known.
//
// It makes up to eight resources, for owners of its own that look like UUIDs, and deletes
// them whatever happens. Any that it cannot are named in the failure. It lasts about
// five times Settle plus those calls, so give go test a long enough -timeout. Use a
// ledger ID that nothing else does: a wrong Delete could remove anything that has it.
//
// It cannot show that List filters by that ID, nor that it reads a second page unless the
// pages are made to hold fewer than three. It interrupts some creates, so one that tags in
// a second call may leave an untagged resource, which TestKind finds and deletes only if
// create returns its ID with the error.
func TestKind(t *testing.T, kind ledger.Kind, create func(context.Context, ledger.Resource) (string, error)) {
	t.Helper()
	checkKind(t.Context(), kind, create, func(mistake string) { t.Errorf("kind %q: %s", kind.Name, mistake) })
}

func checkKind(ctx context.Context, kind ledger.Kind, create createFunc, report func(string)) {
	if kind.Name == "" || kind.List == nil || kind.Delete == nil || create == nil || kind.Settle <= 0 || kind.Timeout < 0 {
		report("it needs a Name, List, Delete, a positive Settle, a Timeout that is not negative, and a create function")
		return
	}
	c := &kindCheck{ctx: ctx, kind: kind, create: create, report: report, reported: make(map[string]bool)}
	defer c.cleanUp()

	owner := newOwner()
	kept := []ledger.Resource{c.newResource(owner, "first"), c.newResource(owner, "second"), c.newResource(newOwner(), "first")}
	var took time.Duration
	for i := range kept {
		began := time.Now()
		if !c.mustCreate(&kept[i]) {
			return
		}
		took = max(took, time.Since(began))
	}
	// The provider may refuse such an owner, but must not lose it.
	if upper := c.newResource(strings.ToUpper(newOwner()), "first"); c.tryCreate(ctx, &upper) == nil {
		kept = append(kept, upper)
	}
	c.repeatCreate(kept[0])
	refused := c.interruptCreates(took)

	c.sleep(kind.Settle)
	if !c.checkLists(kept, refused) {
		return
	}
	c.checkDeletes(kept[0], kept[1:])
}

// repeatCreate checks a kind that says it is idempotent. checkLists looks for a duplicate.
func (c *kindCheck) repeatCreate(r ledger.Resource) {
	if again := r; c.kind.Idempotent {
		if err := c.tryCreate(c.ctx, &again); err != nil || again.ID != r.ID {
			c.fail("Idempotent is set, but a second create with one token gave %q, %v, and the first %q", again.ID, err, r.ID)
		}
	}
}

const interrupted = "interrupted"

// interruptCreates has creates time out at their start, middle and end. It returns those
// that were said to have made nothing.
func (c *kindCheck) interruptCreates(took time.Duration) (refused []ledger.Resource) {
	for _, limit := range []time.Duration{0, took / 2, took * 9 / 10} {
		r := c.newResource(newOwner(), interrupted)
		ctx, cancel := context.WithTimeout(c.ctx, limit)
		if err := c.tryCreate(ctx, &r); errtree.NotCreated(err) {
			refused = append(refused, r)
		}
		cancel()
	}
	return refused
}

// checkLists reports whether each of kept is listed as it should be.
func (c *kindCheck) checkLists(kept, refused []ledger.Resource) bool {
	all, ok := c.mustList("")
	if !ok {
		return false
	}
	for _, r := range kept {
		own, listed := c.mustList(r.Owner)
		if !listed {
			return false
		}
		mine, inAll := withToken(own, r.Token), withToken(all, r.Token)
		ok = ok && len(mine) > 0
		switch {
		case len(mine) == 0 && slices.ContainsFunc(own, func(l ledger.Resource) bool { return l.ID == r.ID }):
			c.fail("List gives %s a token that is not the %s it was created with", r.ID, r.Token)
		case len(mine) == 0 && len(inAll) > 0:
			c.fail("List(%q) lacks %s, which the List of every owner has: it must encode the owner as create does, and read all pages", r.Owner, r.ID)
		case len(mine) == 0:
			c.fail("List lacks %s after Settle, %v: create must tag it with r.Owner and r.Token, List must read all pages, and Settle must cover the provider's lag", r.ID, c.kind.Settle)
		case len(inAll) == 0:
			c.fail("List returns part of the list: that of every owner lacks %s, which List(%q) has. It must read all pages", r.ID, r.Owner)
		case len(mine) > 1: // reported below
		case mine[0].ID != r.ID:
			c.fail("List gives the ID %q for what create returned as %q", mine[0].ID, r.ID)
		case inAll[0].Owner == "":
			c.fail("List gives %s no Owner", r.ID)
		}
	}
	for _, r := range refused {
		own, _ := c.mustList(r.Owner)
		if made := withToken(own, r.Token); len(made) > 0 {
			c.fail("create returned NotCreated for a timeout, but made %s", made[0].ID)
		}
	}
	for _, r := range c.made {
		twins := withToken(all, r.Token)
		if r.Name == interrupted && r.ID != "" && len(twins) == 0 && ok {
			c.fail("an interrupted create made %s, which is not listed: it must be tagged in the call that makes it, not in a second", r.ID)
		}
		if len(twins) > 1 {
			c.fail("there are duplicates, %s and %s, with one token: create must not retry unless it sends the token, and Idempotent must be true to the provider", twins[0].ID, twins[1].ID)
		}
	}

	ended, cancel := context.WithCancel(c.ctx)
	cancel()
	if found, err := c.list(ended, kept[0].Owner); ok && err == nil && len(withToken(found, kept[0].Token)) == 0 {
		c.fail("List hides a failure: with a context that had ended it returned part of the list and no error")
	}
	return ok
}

// checkDeletes deletes one resource and then replaces it, as after Retire.
func (c *kindCheck) checkDeletes(old ledger.Resource, others []ledger.Resource) {
	// As after a create of the same name whose outcome is not known.
	unknown := others[0]
	unknown.Token, unknown.ID = newToken(), ""
	if err := c.delete(c.ctx, unknown); !deleted(err) {
		c.fail("Delete fails when r.ID is empty, and should return ErrNotFound: %v", err)
	}

	began := time.Now()
	if left, err := c.deleteUntilGone(c.ctx, []ledger.Resource{old}); len(left) > 0 {
		c.fail("%s is still listed %v after its Delete (last error: %v): List must leave out what is deleted or terminated, and Delete must remove it",
			old.ID, time.Since(began).Round(time.Second), err)
		return
	}
	deleteTakes := time.Since(began)
	c.sleep(c.kind.Settle)
	if err := c.delete(c.ctx, old); !deleted(err) {
		c.fail("Delete fails for a resource that is gone, and should return nil or ErrNotFound%s: %v", hint(err), err)
	}
	c.checkSurvive(others, "Delete removed %s, though it was given another token: it must not go by owner or name")

	successor := c.newResource(old.Owner, old.Name)
	if !c.mustCreate(&successor) {
		return
	}
	c.sleep(c.kind.Settle)
	if !c.checkSurvive([]ledger.Resource{successor}, "%s, made with a new token under a name that had been deleted, is not listed with that token") {
		return
	}
	_ = c.delete(c.ctx, old)
	c.sleep(deleteTakes + c.kind.Settle)
	c.checkSurvive([]ledger.Resource{successor}, "a repeated Delete removed %s, which reuses the name or ID of a resource that was gone: it must check the token")
}

func (c *kindCheck) checkSurvive(kept []ledger.Resource, mistake string) bool {
	for _, r := range kept {
		own, ok := c.mustList(r.Owner)
		if ok && len(withToken(own, r.Token)) == 0 {
			c.fail(mistake, r.ID)
			ok = false
		}
		if !ok {
			return false
		}
	}
	return true
}

func deleted(err error) bool { return err == nil || errtree.IsOnly(err, ledger.ErrNotFound) }

func hint(err error) string {
	if errs.Is(err, ledger.ErrNotFound) {
		return ", joined to no other error (tag the provider's with fmt.Errorf, not errors.Join)"
	}
	return ""
}
