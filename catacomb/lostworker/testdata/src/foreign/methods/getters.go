package methods

import (
	"foreign/api"
	"standin/context"
)

// Nothing in view implements model.
type model interface {
	Watcher() (api.Watcher, error)
	Rows() (api.Watcher, error)
	Cache(context.Context) (api.Watcher, error)
	RowWatcher(abort <-chan struct{}) (api.Watcher, error)
}

func nouns(ctx context.Context, m model, abort chan struct{}) {
	defer close(abort)
	m.Watcher()
	m.Rows()
	m.Cache(ctx)
	m.RowWatcher(abort)
}

type (
	board interface {
		WatchList() api.Watcher
		WatchTopic(string) (api.Watcher, bool)
		WatchOwned() api.Watcher
		WatchRemote(context.Context) (api.Watcher, error)
	}

	// Only its method's name is that of corkboard's.
	notices interface {
		WatchList() api.Watcher
		Pin()
	}

	corkboard struct {
		list   api.Watcher
		topics map[string]api.Watcher
		own    func(api.Worker)
		call   func() any
	}
)

func (b *corkboard) WatchList() api.Watcher { return b.list }

func (b *corkboard) WatchTopic(name string) (api.Watcher, bool) {
	w, ok := b.topics[name]
	return w, ok
}

func (b *corkboard) WatchOwned() api.Watcher {
	w := api.NewTicker()
	b.own(w)
	return w
}

func (b *corkboard) WatchRemote(context.Context) (api.Watcher, error) {
	return b.call().(api.Watcher), nil
}

func namedLikeConstructors(ctx context.Context, b board, n notices, h api.Hub) {
	b.WatchList()
	b.WatchTopic("a")
	b.WatchOwned()
	h.WatchAll()
	b.WatchRemote(ctx) // want `discarded`
	n.WatchList()      // want `discarded`
}

type (
	bin[W api.Watcher]   interface{ BinWatcher() (W, error) }
	crate[W api.Watcher] struct{ w W }
)

func (c *crate[W]) BinWatcher() (W, error) { return c.w, nil }

func genericGetter(b bin[api.Watcher]) { b.BinWatcher() }
