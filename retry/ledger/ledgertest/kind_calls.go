package ledgertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/errtree"
)

type createFunc = func(context.Context, ledger.Resource) (string, error)

// A kindCheck makes the calls of one TestKind, and remembers what it must delete.
type kindCheck struct {
	ctx      context.Context
	kind     ledger.Kind
	create   createFunc
	report   func(string)
	reported map[string]bool // by format

	made       []ledger.Resource // every create that was tried
	lastCreate time.Time
}

// fail reports a mistake, once.
func (c *kindCheck) fail(format string, args ...any) {
	if !c.reported[format] {
		c.reported[format] = true
		c.report(fmt.Sprintf(format, args...))
	}
}

func newToken() string {
	var b [16]byte
	rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// newOwner starts with a letter, so that its upper case differs.
func newOwner() string { return "e" + ledger.Resource{Token: newToken()}.UUID()[1:] }

func (c *kindCheck) newResource(owner, name string) ledger.Resource {
	return ledger.Resource{Owner: owner, Kind: c.kind.Name, Name: name, Token: newToken()}
}

func withToken(listed []ledger.Resource, token string) []ledger.Resource {
	return slices.DeleteFunc(slices.Clone(listed), func(r ledger.Resource) bool { return r.Token != token })
}

func (c *kindCheck) timeout() time.Duration { return cmp.Or(c.kind.Timeout, 10*time.Minute) }
func (c *kindCheck) sleep(d time.Duration)  { pause.Sleep(d, nil) }

// call calls f within the kind's timeout, and a few times more if the provider asks for
// a delay and again allows it. A panic is a mistake, and must not prevent the clean-up.
func (c *kindCheck) call(ctx context.Context, what string, f func(context.Context) error, again func(error) bool) error {
	once := func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
				c.fail(what+" panics: %v", p)
			}
		}()
		ctx, cancel := context.WithTimeout(ctx, c.timeout())
		defer cancel()
		return f(ctx)
	}
	err := once()
	for tries := 1; tries < 5 && errs.LongestDelay(err) > 0 && again(err) && pause.Sleep(errs.LongestDelay(err), ctx.Done()); tries++ {
		err = once()
	}
	return err
}

func always(error) bool { return true }

// tryCreate fills in r.ID with what create returns, even beside an error.
func (c *kindCheck) tryCreate(ctx context.Context, r *ledger.Resource) error {
	r.ID = ""
	c.made = append(c.made, *r)
	defer func() { c.made[len(c.made)-1], c.lastCreate = *r, time.Now() }()
	return c.call(ctx, "create", func(ctx context.Context) error {
		id, err := c.create(ctx, *r)
		if r.ID = id; id == "" && err == nil {
			return errors.New("it returned neither an ID nor an error")
		}
		return err
	}, errtree.NotCreated)
}

func (c *kindCheck) mustCreate(r *ledger.Resource) bool {
	err := c.tryCreate(c.ctx, r)
	if err == nil {
		return true
	}
	c.fail("create failed: %v", err)
	if errtree.NotCreated(err) {
		c.sleep(c.kind.Settle)
		if own, _ := c.list(c.ctx, r.Owner); len(withToken(own, r.Token)) > 0 {
			c.fail("create returned NotCreated, but made a resource")
		}
	}
	return false
}

func (c *kindCheck) list(ctx context.Context, owner string) (found []ledger.Resource, err error) {
	err = c.call(ctx, "List", func(ctx context.Context) (err error) {
		found, err = c.kind.List(ctx, owner)
		return err
	}, always)
	return found, err
}

func (c *kindCheck) mustList(owner string) ([]ledger.Resource, bool) {
	found, err := c.list(c.ctx, owner)
	if err != nil {
		c.fail("List(%q) failed: %v", owner, err)
		return nil, false
	}
	if untagged := withToken(found, ""); len(untagged) > 0 {
		c.fail("List gives %q no Token: it must read the tags, and filter by the ledger's ID", untagged[0].ID)
		return nil, false
	}
	return found, true
}

func (c *kindCheck) delete(ctx context.Context, r ledger.Resource) error {
	return c.call(ctx, "Delete", func(ctx context.Context) error { return c.kind.Delete(ctx, r) }, always)
}

// deleteUntilGone deletes each of targets, and whatever is listed with its token, until
// none is listed or the kind's Timeout and Settle have passed. It returns the IDs of
// those that are left, and the last failure.
func (c *kindCheck) deleteUntilGone(ctx context.Context, targets []ledger.Resource) (left []string, last error) {
	deadline := time.Now().Add(c.timeout() + c.kind.Settle)
	for interval := max(c.kind.Settle/4, time.Millisecond); ; interval *= 2 {
		left = nil
		all, _ := c.list(ctx, "") // in case the List of one owner is what is wrong
		for _, r := range targets {
			own, err := c.list(ctx, r.Owner)
			if err != nil {
				left, last = append(left, cmp.Or(r.ID, r.Token)), err
			}
			ids := []string{r.ID}
			for _, listed := range withToken(slices.Concat(own, all), r.Token) {
				ids, left = append(ids, listed.ID), append(left, listed.ID)
			}
			slices.Sort(ids)
			for _, r.ID = range slices.Compact(ids) {
				if err := c.delete(ctx, r); !deleted(err) && r.ID != "" {
					last = err
				}
			}
		}
		slices.Sort(left)
		if left = slices.Compact(left); len(left) == 0 || !time.Now().Before(deadline) {
			return left, last
		}
		c.sleep(min(interval, 30*time.Second, time.Until(deadline)))
	}
}

// cleanUp deletes all that was made, once it has had time to be listed.
func (c *kindCheck) cleanUp() {
	c.sleep(time.Until(c.lastCreate.Add(c.kind.Settle)))
	if left, err := c.deleteUntilGone(context.WithoutCancel(c.ctx), c.made); len(left) > 0 {
		c.fail("these may still exist, and must be deleted by hand: %v (last error: %v)", left, err)
	}
}
