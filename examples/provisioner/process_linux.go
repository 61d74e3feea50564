package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// bootID is part of a birth, since start times are counted from the boot.
var bootID = sync.OnceValues(func() ([]byte, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return bytes.TrimSpace(id), err
})

// lookup returns the process with that pid, or errNoProcess.
func lookup(pid int) (process, error) {
	boot, err := bootID()
	if err != nil {
		return process{}, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return process{}, errNoProcess
	} else if err != nil {
		return process{}, err
	}
	// The fields follow the program's name, which can hold any character.
	f := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(f) < 20 {
		return process{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	state, parent, session, threads, started := f[0], f[1], f[3], f[17], f[19]
	p := process{processID: processID{pid, started + "-" + string(boot)}}
	p.parent, _ = strconv.Atoi(parent)
	p.session, _ = strconv.Atoi(session)
	p.zombie = state == "X" || state == "Z" && (threads == "0" || threads == "1") // else other threads run on
	return p, nil
}

// processes returns every process that this one may see.
func processes() ([]process, error) {
	var all []process
	// A process can fork and exit between the listing and its turn, so the
	// second round picks up those that were born during the first.
	seen := make(map[int]bool)
	for range 2 {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil || seen[pid] {
				continue
			}
			seen[pid] = true
			p, err := lookup(pid)
			if errors.Is(err, errNoProcess) || errors.Is(err, fs.ErrPermission) {
				continue
			} else if err != nil {
				return nil, err
			}
			if p.session != 0 { // the kernel's many threads have no session
				environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // another user's is private
				p.tag = tagIn(environment)
			}
			all = append(all, p)
		}
	}
	return all, nil
}

// holds reports whether a process works in dir, or has a file open there.
func holds(pid int, dir string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range append(links, fmt.Sprintf("/proc/%d/cwd", pid)) {
		target, _ := os.Readlink(link)
		if strings.HasPrefix(strings.TrimSuffix(target, " (deleted)")+"/", dir+"/") {
			return true
		}
	}
	return false
}
