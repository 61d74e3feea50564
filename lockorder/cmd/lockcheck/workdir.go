package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sexton/sexton/internal/pause"
)

// A workDir is a temporary folder through which lockcheck talks with the
// processes that the go command starts. Its files hold lines, and only grow.
// The empty workDir holds nothing, and drops what is added.
type workDir string

// workDirVar is the environment variable that names it.
const workDirVar = "LOCKCHECK_WORK"

const (
	settingsFile = "settings" // the linker's flag that gives a program its settings
	noticesFile  = "notices"  // lines for the user
	reportedFile = "reported" // not empty if the program of go run made a report
	shakenFile   = "shaken"   // what test binaries learn while they are shaken
)

func newWorkDir() (workDir, error) {
	dir, err := os.MkdirTemp("", "lockcheck")
	if err != nil {
		return "", err
	}
	dir, err = filepath.Abs(dir) // tools and tests run in other folders
	return workDir(dir), err
}

func inheritedWorkDir() workDir { return workDir(os.Getenv(workDirVar)) }

func (w workDir) remove() { _ = os.RemoveAll(string(w)) }

func (w workDir) path(file string) string { return filepath.Join(string(w), file) }

// add appends a line to a file, in one write, since other processes do too.
func (w workDir) add(file, line string) error {
	if w == "" {
		return nil
	}
	f, err := os.OpenFile(w.path(file), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(line + "\n")
	return errors.Join(err, f.Close())
}

// lines returns the complete lines of a file, which need not exist.
func (w workDir) lines(file string) []string {
	if w == "" {
		return nil
	}
	data, _ := os.ReadFile(w.path(file))
	lines := strings.Split(string(data), "\n")
	return lines[:len(lines)-1]
}

// relayNotices prints each distinct notice until stop is called. A tool cannot
// print its own: go would cache the line, and repeat it with every later build.
func (w workDir) relayNotices() (stop func()) {
	stopping, done := make(chan struct{}), make(chan struct{})
	said := map[string]bool{}
	for _, notice := range w.lines(noticesFile) { // by an earlier run
		said[notice] = true
	}
	go func() {
		defer close(done)
		for last := false; !last; {
			last = !pause.Sleep(100*time.Millisecond, stopping)
			for _, notice := range w.lines(noticesFile) {
				if !said[notice] {
					said[notice] = true
					say("%s", notice)
				}
			}
		}
	}()
	return func() {
		close(stopping)
		<-done
	}
}
