package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// settleTime is how long a fleet file must go unchanged before it is used. The first
// half of a file that is being written can be a valid, smaller fleet.
const settleTime = time.Second

// Load returns the fleet that a file or a pipe holds at this moment.
func Load(path string) (Fleet, error) {
	data, _, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return (&File{Path: path}).parse(data)
}

// A File is a fleet file that may change. It is not safe for concurrent use.
type File struct {
	Path string

	// The content last parsed, and the outcome.
	data  []byte
	fleet Fleet
	err   error
}

// Read returns the fleet, once the file has settled. It opens the path afresh each
// time, so it follows a file that is replaced by a rename.
func (f *File) Read(ctx context.Context) (Fleet, error) {
	var previous []byte
	for {
		if info, err := os.Stat(f.Path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", f.Path) // a pipe would block
		}
		data, modified, err := readFile(f.Path)
		if err != nil {
			return nil, err
		}
		if f.data != nil && bytes.Equal(data, f.data) {
			return f.fleet, f.err
		}
		wait := min(settleTime, settleTime-time.Since(modified))
		if wait <= 0 || previous != nil && bytes.Equal(data, previous) {
			return f.parse(data)
		}
		previous = data
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (f *File) parse(data []byte) (Fleet, error) {
	f.data = data
	if f.fleet, f.err = parse(data); f.err != nil {
		f.err = fmt.Errorf("%s: %w", f.Path, f.err)
	}
	return f.fleet, f.err
}

// readFile reads just enough of a file to tell whether it is too large.
func readFile(path string) (data []byte, modified time.Time, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, maxFileSize+1)); err != nil {
		return nil, time.Time{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, time.Time{}, err
	}
	return data, info.ModTime(), nil
}
