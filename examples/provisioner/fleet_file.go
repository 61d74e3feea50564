//go:build linux || darwin

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// quiet is how long a fleet file must go unchanged before it is believed. The
// first half of a file that is being written can be a valid, smaller fleet.
const quiet = time.Second

// A fleetFile is a fleet file that may change. It is not safe for concurrent use.
type fleetFile struct {
	path string

	// The content last parsed, and the outcome.
	data  []byte
	fleet fleet
	err   error
}

// read returns the fleet, once the file is quiet. It opens the path afresh each
// time, so it follows a file that is replaced by a rename.
func (f *fleetFile) read(ctx context.Context) (fleet, error) {
	var previous []byte
	for {
		if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", f.path) // a pipe would block
		}
		data, modified, err := readFile(f.path)
		if err != nil {
			return nil, err
		}
		if f.data != nil && bytes.Equal(data, f.data) {
			return f.fleet, f.err
		}
		wait := min(quiet, quiet-time.Since(modified))
		if wait <= 0 || previous != nil && bytes.Equal(data, previous) {
			return f.parse(data)
		}
		previous = data
		if err := pause(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// readNow returns the fleet that the file holds at this moment.
func (f *fleetFile) readNow() (fleet, error) {
	data, _, err := readFile(f.path)
	if err != nil {
		return nil, err
	}
	return f.parse(data)
}

func (f *fleetFile) parse(data []byte) (fleet, error) {
	f.data = data
	if f.fleet, f.err = parseFleet(data); f.err != nil {
		f.err = fmt.Errorf("%s: %w", f.path, f.err)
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
