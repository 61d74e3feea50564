package process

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

// bootID is part of ID.StartTime, since start times are counted from the boot.
var bootID = sync.OnceValues(func() ([]byte, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return bytes.TrimSpace(id), err
})

// Lookup returns the process with that pid, or errNoProcess.
func Lookup(pid int) (Info, error) {
	boot, err := bootID()
	if err != nil {
		return Info{}, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return Info{}, errNoProcess
	} else if err != nil {
		return Info{}, err
	}
	// The fields follow the program's name, which can hold any character.
	f := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(f) < 20 {
		return Info{}, fmt.Errorf("/proc/%d/stat is too short", pid)
	}
	state, parent, session, threads, started := f[0], f[1], f[3], f[17], f[19]
	p := Info{ID: ID{pid, started + "-" + string(boot)}}
	p.Parent, _ = strconv.Atoi(parent)
	p.Session, _ = strconv.Atoi(session)
	p.Zombie = state == "X" || state == "Z" && (threads == "0" || threads == "1") // a "Z" with more threads is still running
	return p, nil
}

// All returns every process that this one may see.
func All() ([]Info, error) {
	var all []Info
	// A process can fork and exit between the listing and our read of it, so a second
	// pass picks up those that started during the first.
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
			p, err := Lookup(pid)
			if errors.Is(err, errNoProcess) || errors.Is(err, fs.ErrPermission) {
				continue
			} else if err != nil {
				return nil, err
			}
			if p.Session != 0 { // the kernel's many threads have no session
				environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // another user's is private
				p.Tag = tagIn(environment)
			}
			all = append(all, p)
		}
	}
	return all, nil
}

// usesDir reports whether a process works in dir, or has a file open there.
func usesDir(pid int, dir string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range append(links, fmt.Sprintf("/proc/%d/cwd", pid)) {
		target, _ := os.Readlink(link)
		if strings.HasPrefix(strings.TrimSuffix(target, " (deleted)")+"/", dir+"/") {
			return true
		}
	}
	return false
}
