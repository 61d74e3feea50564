package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/instrument"
)

// runTool runs one tool of the toolchain for the go command. It changes what
// the compiler is given, and passes the settings to the linker.
func runTool(path string, args []string) error {
	work := inheritedWorkDir()
	askedVersion := slices.Equal(args, []string{"-V=full"})
	switch strings.TrimSuffix(filepath.Base(path), ".exe") {
	case "compile":
		if askedVersion {
			return printVersion(path, instrument.Hash())
		}
		var notice string
		var err error
		if args, notice, err = instrument.Compile(args); err != nil {
			return err
		}
		if notice != "" {
			_ = work.add(noticesFile, notice) // no reason to fail a build
		}
	case "link":
		settings := work.lines(settingsFile)
		if askedVersion {
			return printVersion(path, sha256.Sum256([]byte(strings.Join(settings, "\n"))))
		}
		if len(settings) > 0 {
			// By file, since a long ignore file would not fit on a command line.
			args = append([]string{"@" + work.path(settingsFile)}, args...)
		}
	}
	cmd := exec.Command(path, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// printVersion adds a hash to a tool's version, by which the go command keys its
// caches. So checked builds stay apart from plain ones, and a change of settings
// links again, and runs the tests again, but compiles nothing.
func printVersion(path string, hash [sha256.Size]byte) error {
	cmd := exec.Command(path, "-V=full")
	cmd.Stderr = os.Stderr
	version, err := cmd.Output()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s lockcheck=%x\n", strings.TrimSpace(string(version)), hash[:12])
	return err
}
