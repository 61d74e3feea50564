package keyqueue

// An itemList is a linked list, oldest first, that allocates nothing.
type itemList[K comparable] struct {
	first, last *Item[K]
	len         int
}

func (l *itemList[K]) push(it *Item[K]) {
	if it.prev = l.last; it.prev == nil {
		l.first = it
	} else {
		it.prev.next = it
	}
	l.last = it
	l.len++
}

func (l *itemList[K]) remove(it *Item[K]) {
	if it.prev == nil {
		l.first = it.next
	} else {
		it.prev.next = it.next
	}
	if it.next == nil {
		l.last = it.prev
	} else {
		it.next.prev = it.prev
	}
	it.prev, it.next = nil, nil
	l.len--
}

// An itemHeap is a heap.Interface with the item that is due first on top.
type itemHeap[K comparable] []*Item[K]

func (h itemHeap[K]) Len() int { return len(h) }

func (h itemHeap[K]) Less(i, j int) bool {
	return h[i].At < h[j].At || h[i].At == h[j].At && h[i].order < h[j].order
}

func (h itemHeap[K]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = int32(i), int32(j)
}

func (h *itemHeap[K]) Push(x any) {
	it := x.(*Item[K])
	it.index = int32(len(*h))
	*h = append(*h, it)
}

func (h *itemHeap[K]) Pop() any {
	last := len(*h) - 1
	it := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return it
}
