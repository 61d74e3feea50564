//go:build linux || darwin

package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
	"github.com/sexton/sexton/retry/ledger"
)

// A ledger owner is one incarnation of a machine, named NAME@HASH-RANDOM. The hash
// is of its command, so the name alone says whether the fleet still wants it.
func ownerPrefix(name string, argv fleet.Command) string {
	sum := sha256.Sum256([]byte(strings.Join(argv, "\x00")))
	return fmt.Sprintf("%s@%x-", name, sum[:8])
}

// An inventory holds the owners that may have resources, by their machine's name.
type inventory struct {
	mu     sync.Mutex
	owners map[string][]string
}

// takeInventory finds the owners that the ledger knows, and those that only the
// provider does, as happens when the ledger's file is lost.
func takeInventory(ctx context.Context, l *ledger.Ledger) (*inventory, error) {
	owners, err := l.Owners(ctx)
	if err != nil {
		return nil, err
	}
	strays, err := l.Strays(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range strays {
		owners = append(owners, r.Owner)
	}
	slices.Sort(owners)
	inv := &inventory{owners: make(map[string][]string)}
	for _, owner := range slices.Compact(owners) {
		name, _, _ := strings.Cut(owner, "@")
		inv.owners[name] = append(inv.owners[name], owner)
	}
	return inv, nil
}

func (inv *inventory) names() []string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return slices.Collect(maps.Keys(inv.owners))
}

// split returns an owner of that name that was made for argv, if there is one, and
// all the others. With a nil command, all of them are stale.
func (inv *inventory) split(name string, argv fleet.Command) (current string, stale []string) {
	prefix := ownerPrefix(name, argv)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, owner := range inv.owners[name] {
		if current == "" && argv != nil && strings.HasPrefix(owner, prefix) {
			current = owner
		} else {
			stale = append(stale, owner)
		}
	}
	return current, stale
}

// add returns an owner that has never been used.
func (inv *inventory) add(name string, argv fleet.Command) string {
	owner := ownerPrefix(name, argv) + strings.ToLower(rand.Text()[:16])
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.owners[name] = append(inv.owners[name], owner)
	return owner
}

func (inv *inventory) remove(name, owner string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.owners[name] = slices.DeleteFunc(inv.owners[name], func(o string) bool { return o == owner })
	if len(inv.owners[name]) == 0 {
		delete(inv.owners, name)
	}
}
