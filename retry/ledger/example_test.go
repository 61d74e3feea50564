package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

// A create seems to fail, but takes effect. The next process adopts the VM
// instead of making a second one, and later releases it.
func Example() {
	store, cloud := new(ledgertest.Store), ledgertest.NewProvider(1)
	process := func(work func(context.Context, *ledger.Ledger) error) {
		err := catacomb.Run(context.Background(), "provisioner", func(ctx context.Context, c *catacomb.Catacomb) error {
			l := ledger.New(ledger.Config{ID: "prod", Store: store, Kinds: cloud.Kinds(10*time.Millisecond, time.Minute)})
			if err := c.Add(l); err != nil {
				return err
			}
			return work(ctx, l)
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	cloud.SetFaults(ledgertest.Faults{LateCreate: 1})
	process(func(ctx context.Context, l *ledger.Ledger) error {
		_, err := l.Create(ctx, "m-7f3a", "vm", "main", cloud.Create)
		fmt.Println(err)
		return nil
	})
	process(func(ctx context.Context, l *ledger.Ledger) error {
		vm, err := l.Create(ctx, "m-7f3a", "vm", "main", cloud.Create)
		if err != nil {
			return err
		}
		fmt.Println("adopted", vm.ID, "of", len(cloud.Resources("")))
		return l.Release(ctx, "m-7f3a")
	})
	fmt.Println("left:", len(cloud.Resources("")))
	// Output:
	// ledger "prod": create vm "main" for "m-7f3a": gateway timeout
	// adopted vm-1 of 1
	// left: 0
}

// Folders have no tags, so the parent folder stands for the ledger, and the name
// holds the token and the owner.
func ExampleKind() {
	dir, err := os.MkdirTemp("", "disks")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	path := func(r ledger.Resource) string { return filepath.Join(dir, r.Token+"."+r.Owner) }
	createDisk := func(_ context.Context, r ledger.Resource) (string, error) {
		if err := os.Mkdir(path(r), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		return path(r), nil
	}
	disks := ledger.Kind{
		Name:       "disk",
		Settle:     10 * time.Millisecond,
		Idempotent: true,
		List: func(_ context.Context, owner string) (found []ledger.Resource, err error) {
			entries, err := os.ReadDir(dir)
			for _, e := range entries {
				if token, its, ok := strings.Cut(e.Name(), "."); ok && (owner == "" || its == owner) {
					found = append(found, ledger.Resource{Owner: its, Token: token, ID: filepath.Join(dir, e.Name())})
				}
			}
			return found, err
		},
		Delete: func(_ context.Context, r ledger.Resource) error { return os.RemoveAll(path(r)) },
	}

	err = catacomb.Run(context.Background(), "provisioner", func(ctx context.Context, c *catacomb.Catacomb) error {
		l := ledger.New(ledger.Config{ID: "prod", Store: new(ledgertest.Store), Kinds: []ledger.Kind{disks}})
		if err := c.Add(l); err != nil {
			return err
		}
		disk, err := l.Create(ctx, "m-7f3a", "disk", "root", createDisk)
		if err != nil {
			return err
		}
		fmt.Println(filepath.Base(disk.ID))
		if err := l.Release(ctx, "m-7f3a"); err != nil {
			return err
		}
		_, err = os.Stat(disk.ID)
		fmt.Println("gone:", errors.Is(err, fs.ErrNotExist))
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// d689a657cdb1bae41045257efffb7b23.m-7f3a
	// gone: true
}
