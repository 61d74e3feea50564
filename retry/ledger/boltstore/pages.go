package boltstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// bbolt's file format, as offsets and sizes in bytes.
const (
	pageFlags, pageCount, pageOverflow, pageHeader = 8, 10, 12, 16
	metaRoot, metaFreelist, metaTx                 = 32, 48, 64
	elementSize, bucketHeader                      = 16, 16

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	bucketElement                      = 0x01
	noFreelist                         = math.MaxUint64
)

var native = binary.NativeEndian

// A pageChecker accounts for each page of a file.
type pageChecker struct {
	file     *os.File
	pageSize uint64
	seen     []bool
}

// verifyPages checks that each page is in the tree or on the freelist, once. With a
// wrong freelist, bbolt overwrites pages that are in use.
//
// Why not [bolt.Tx.Check]? It follows the file's offsets unchecked, on a goroutine of
// its own, where a fault ends the process.
func verifyPages(path string, tx *bolt.Tx) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size := int64(tx.DB().Info().PageSize)
	metas := make([]byte, 2*size)
	if _, err := file.ReadAt(metas, 0); err != nil {
		return err
	}
	meta := metas[:size]
	if native.Uint64(metas[size+metaTx:]) == uint64(tx.ID()) {
		meta = metas[size:]
	}

	c := pageChecker{file, uint64(size), make([]bool, tx.Size()/size)}
	if err := errors.Join(c.mark(0), c.mark(1)); err != nil {
		return err
	}
	if _, err := c.tree(native.Uint64(meta[metaRoot:])); err != nil {
		return err
	}
	freelist := native.Uint64(meta[metaFreelist:])
	if freelist == noFreelist { // bbolt makes one from the tree
		return nil
	}
	if err := c.freelist(freelist); err != nil {
		return fmt.Errorf("its freelist: %w", err)
	}
	if id := slices.Index(c.seen, false); id >= 0 {
		return fmt.Errorf("page %d is neither in use nor free", id)
	}
	return nil
}

func (c *pageChecker) mark(id uint64) error {
	switch {
	case id >= uint64(len(c.seen)):
		return fmt.Errorf("page %d is past the end", id)
	case c.seen[id]:
		return fmt.Errorf("page %d is listed twice", id)
	}
	c.seen[id] = true
	return nil
}

// read marks and returns a page, with those that it overflows into.
func (c *pageChecker) read(id uint64) ([]byte, error) {
	if err := c.mark(id); err != nil {
		return nil, err
	}
	var header [pageHeader]byte
	if _, err := c.file.ReadAt(header[:], int64(id*c.pageSize)); err != nil {
		return nil, err
	}
	if native.Uint64(header[:]) != id {
		return nil, fmt.Errorf("page %d has another's number", id)
	}
	overflow := uint64(native.Uint32(header[pageOverflow:]))
	for i := range overflow {
		if err := c.mark(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, (1+overflow)*c.pageSize)
	_, err := c.file.ReadAt(page, int64(id*c.pageSize))
	return page, err
}

// tree checks the pages from id down, and returns their first key.
func (c *pageChecker) tree(id uint64) (first []byte, err error) {
	page, err := c.read(id)
	if err != nil {
		return nil, err
	}
	return c.node(page)
}

var errNode = errors.New("a page of the tree is malformed")

// node checks that the keys and values of a branch or a leaf lie within it, and
// follows its children and buckets. It returns its first key.
func (c *pageChecker) node(page []byte) (first []byte, err error) {
	flags, count := native.Uint16(page[pageFlags:]), int(native.Uint16(page[pageCount:]))
	if flags != leafPage && (flags != branchPage || count == 0) || pageHeader+count*elementSize > len(page) {
		return nil, errNode
	}
	check := c.leafElement
	if flags == branchPage {
		check = c.branchElement
	}
	for i := range count {
		key, err := check(page[pageHeader+i*elementSize:])
		switch {
		case err != nil:
			return nil, err
		case len(key) == 0:
			return nil, errNode
		case i == 0:
			first = key
		}
	}
	return first, nil
}

// word returns the nth 32-bit field of an element. Its offsets count from its own start.
func word(element []byte, n int) uint64 { return uint64(native.Uint32(element[4*n:])) }

func (c *pageChecker) branchElement(element []byte) (key []byte, err error) {
	offset, keySize, child := word(element, 0), word(element, 1), native.Uint64(element[8:])
	if offset+keySize > uint64(len(element)) {
		return nil, errNode
	}
	key = element[offset:][:keySize]
	first, err := c.tree(child)
	// A write finds a child's place in its parent by this key. With any other, reads may
	// still work, but bbolt links the child twice.
	if err == nil && !bytes.Equal(key, first) {
		err = fmt.Errorf("page %d does not start with the key that its parent has for it", child)
	}
	return key, err
}

func (c *pageChecker) leafElement(element []byte) (key []byte, err error) {
	flags, offset, keySize, valueSize := word(element, 0), word(element, 1), word(element, 2), word(element, 3)
	if offset+keySize+valueSize > uint64(len(element)) {
		return nil, errNode
	}
	if flags&bucketElement != 0 {
		err = c.bucket(element[offset+keySize:][:valueSize])
	}
	return element[offset:][:keySize], err
}

func (c *pageChecker) bucket(value []byte) error {
	if len(value) < bucketHeader {
		return errNode
	}
	if root := native.Uint64(value); root != 0 {
		_, err := c.tree(root)
		return err
	}
	// A small bucket is stored in place, as a leaf with no number. If it had one, the next
	// write would free that page.
	page := value[bucketHeader:]
	if len(page) < pageHeader || native.Uint64(page) != 0 || native.Uint16(page[pageFlags:]) != leafPage {
		return errNode
	}
	_, err := c.node(page)
	return err
}

func (c *pageChecker) freelist(id uint64) error {
	page, err := c.read(id)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[pageCount:])), page[pageHeader:]
	if count == math.MaxUint16 { // the count comes first
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[pageFlags:]) != freelistPage || count > uint64(len(ids)/8) {
		return fmt.Errorf("page %d is malformed", id)
	}
	for i := range count {
		if err := c.mark(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
