package inspect

import (
	"cmp"
	"hash/fnv"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type link struct{ Text, Href string }

// href returns the relative URL of n, with further keys and values.
func href(n *node, more ...string) string {
	values := make(url.Values)
	if n.owner != nil {
		values.Set("path", n.path())
	}
	if n.id != 0 && len(n.entry.nodes) > 1 {
		values.Set("id", n.identity())
		values.Set("n", strconv.Itoa(n.ordinal+1))
	}
	for pair := range slices.Chunk(more, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return "?" + strings.ReplaceAll(values.Encode(), "%2F", "/")
}

func pathLink(n *node) link { return link{truncateMiddle(cmp.Or(n.path(), unnamed), maxPath), href(n)} }

func nameLink(n *node) link { return link{truncateMiddle(cmp.Or(n.Name, unnamed), maxName), href(n)} }

// identity tells n from the other workers that have its path, as their order cannot once
// one of them has ended. A report has no IDs, so it is when n's state began. A neighbour
// has the same time if they were stopped together, and then the status is added.
func (n *node) identity() string {
	same, i := n.entry.nodes, n.ordinal
	if i > 0 && same[i-1].Since.Equal(n.Since) || i+1 < len(same) && same[i+1].Since.Equal(n.Since) {
		return n.sinceID() + "-" + digest(n.Status)
	}
	return n.sinceID()
}

func (n *node) sinceID() string { return strconv.FormatUint(uint64(n.Since.UnixNano()), 36) }

// pick returns the worker that a link was made for, among those that have its path, or nil.
func pick(samePath []*node, identity string, ordinal int) *node {
	since, status, hasStatus := strings.Cut(identity, "-")
	matches := func(n *node) bool {
		return identity == "" || n.sinceID() == since && (!hasStatus || digest(n.Status) == status)
	}
	if ordinal < len(samePath) && matches(samePath[ordinal]) {
		return samePath[ordinal]
	}
	if i := slices.IndexFunc(samePath, matches); i >= 0 && identity != "" {
		return samePath[i]
	}
	return nil
}

// digest returns a short stand-in for text in a link.
func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return strconv.FormatUint(h.Sum64(), 36)
}

func crumbs(n *node) []link {
	var links []link
	line := n.ancestry()
	for i, up := range line {
		switch left := len(line) - i; {
		case i < 2 || left < maxCrumbs-2:
			links = append(links, nameLink(up))
		case left == maxCrumbs-2:
			links = append(links, link{"…", href(up)})
		}
	}
	return links
}

type pager struct{ Text, Previous, Next string }

func newPager(text string, at, length int, to func(int) string) *pager {
	p := &pager{Text: text}
	if at > 0 {
		p.Previous = to(at - 1)
	}
	if at < length-1 {
		p.Next = to(at + 1)
	}
	return p
}
