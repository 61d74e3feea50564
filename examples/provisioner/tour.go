//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
	"github.com/sexton/sexton/examples/provisioner/internal/process"
	"github.com/sexton/sexton/examples/provisioner/internal/state"
	"github.com/sexton/sexton/retry"
)

const tearDownLimit = time.Minute

// A tour takes a provisioner through a series of failures, in a temporary folder.
type tour struct {
	dir, fleetPath, stateDir string

	provider *cloud.Provider // to inspect the machines directly
	owners   map[string]bool // all owners seen, to recognise leftover processes
}

func takeTour(ctx context.Context) error {
	// A closed terminal or pipe must not skip the teardown either.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	ctx = catacomb.WithLogger(ctx, slog.New(slog.DiscardHandler)) // the tour prints the worker tree instead
	goroutines := runtime.NumGoroutine()

	dir, err := os.MkdirTemp("", "provisioner-tour-")
	if err != nil {
		return err
	}
	t := &tour{dir: dir, fleetPath: filepath.Join(dir, "fleet.yaml"), stateDir: filepath.Join(dir, "state")}
	t.provider, t.owners = &cloud.Provider{StateDir: t.stateDir}, make(map[string]bool)

	if err = t.run(ctx); ctx.Err() != nil {
		err = errors.New("the tour was interrupted")
	}
	return errors.Join(err, t.tearDown(context.WithoutCancel(ctx), goroutines))
}

func (t *tour) run(ctx context.Context) error {
	say("Start a fleet. Each machine is a folder and a real process.")
	if err := t.writeFleet(2, 1); err != nil {
		return err
	}
	if err := t.provision(ctx, t.showFailures); err != nil {
		return err
	}

	say("Exit; the machines run on. Start a provisioner on a larger fleet, and kill -9 it halfway.")
	if err := t.crash(ctx); err != nil {
		return err
	}

	say("Recover: adopt what runs, and finish what was half made.")
	return t.provision(ctx, func(ctx context.Context, e *dependency.Engine) error {
		_, err := t.showMachines(ctx, e, func(up map[string]cloud.Machine) bool { return len(up) == 6 })
		return err
	})
}

func (t *tour) showFailures(ctx context.Context, e *dependency.Engine) error {
	first, err := t.showMachines(ctx, e, func(up map[string]cloud.Machine) bool { return len(up) == 3 })
	if err != nil {
		return err
	}

	say("Kill web-0. It is replaced.")
	if err := process.ParseID(first["web-0"].Process.ID).Signal(syscall.SIGKILL); err != nil {
		return err
	}
	if _, err := t.showMachines(ctx, e, func(up map[string]cloud.Machine) bool {
		return len(up) == 3 && up["web-0"] != first["web-0"]
	}); err != nil {
		return err
	}

	say("Edit the fleet: one more web, and no db. The rest are left alone.")
	if err := t.writeFleet(3, 0); err != nil {
		return err
	}
	edited := func(up map[string]cloud.Machine) bool { return len(up) == 3 && up["web-2"] != cloud.Machine{} }
	if _, err := t.showMachines(ctx, e, edited); err != nil {
		return err
	}

	say("The provider goes down. It is retried with backoff, and its dependents wait.")
	outage := filepath.Join(t.stateDir, state.OutageFile)
	if err := os.WriteFile(outage, nil, 0o600); err != nil {
		return err
	}
	if err := retry.Until(ctx, "the provider to back off", every(50*time.Millisecond), func(context.Context) (bool, string, error) {
		status := e.Status()[string(providerKey)]
		return status.State == dependency.BackingOff && status.Failures >= 3, string(status.State), nil
	}); err != nil {
		return err
	}
	show(e.Report().String())

	say("The provider is back, and the same processes are adopted. Every worker has an owner in the tree.")
	if err := os.Remove(outage); err != nil {
		return err
	}
	if _, err := t.showMachines(ctx, e, edited); err != nil {
		return err
	}
	show("\n" + e.Report().String())
	return nil
}

// crash runs this program again, and kills it once it has begun a new machine.
func (t *tour) crash(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := t.writeFleet(4, 2); err != nil {
		return err
	}
	cmd := exec.Command(self, "run", "-once", "-fleet", t.fleetPath, "-state", t.stateDir)
	if err := cmd.Start(); err != nil {
		return err
	}
	err = retry.Until(ctx, "a new disk", every(2*time.Millisecond), func(ctx context.Context) (bool, string, error) {
		disks, err := t.provider.ListDisks(ctx, "")
		return len(disks) > 3, "none yet", err
	})
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // says only that it was killed
	if err != nil {
		return err
	}
	disks, diskErr := t.provider.ListDisks(ctx, "")
	started, err := t.provider.ListProcesses(ctx, "")
	show(fmt.Sprintf("Of 6 machines, it left %d disks and %d processes.", len(disks), len(started)))
	return errors.Join(diskErr, err)
}

func (t *tour) tearDown(ctx context.Context, goroutines int) error {
	say("Destroy everything, and count what is left.")
	_ = os.Remove(filepath.Join(t.stateDir, state.OutageFile))
	disks, _ := t.provider.ListDisks(ctx, "") // there may be no state yet
	for _, disk := range disks {
		t.owners[disk.Owner] = true
	}
	bounded, cancel := context.WithTimeout(ctx, tearDownLimit)
	defer cancel()
	if err := destroy(bounded, t.stateDir); err != nil {
		return fmt.Errorf("destroy -state %s: %w", t.stateDir, err)
	}

	all, err := process.All()
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(all, func(p process.Info) bool {
		return p.Parent != os.Getpid() && (p.Zombie || !t.owners[p.Tag])
	})
	// A goroutine that has said it is done takes a moment to end.
	for tries := 0; runtime.NumGoroutine() > goroutines && tries < 200; tries++ {
		time.Sleep(10 * time.Millisecond)
	}
	goroutines = max(0, runtime.NumGoroutine()-goroutines)
	show(fmt.Sprintf("Left over: %d goroutines, %d processes.", goroutines, len(left)))
	if goroutines+len(left) > 0 {
		err = errors.New("something was left over")
	}
	return errors.Join(err, os.RemoveAll(t.dir))
}

// provision runs a provisioner in this process until steps returns.
func (t *tour) provision(ctx context.Context, steps func(context.Context, *dependency.Engine) error) error {
	s, err := state.Open(t.stateDir, true)
	if err != nil {
		return err
	}
	file := &fleet.File{Path: t.fleetPath}
	return errors.Join(withEngine(ctx, config{state: s, readFleet: file.Read}.manifolds(), nil, steps), s.Close())
}

// writeFleet asks for machines that exit by themselves, in case the tour gets SIGKILL.
func (t *tour) writeFleet(webs, dbs int) error {
	f := fleet.Fleet{
		{Name: "web", Count: webs, Command: fleet.Command{"sleep", "300"}},
		{Name: "db", Count: dbs, Command: fleet.Command{"sleep", "301"}},
	}
	if err := os.WriteFile(t.fleetPath, []byte(f.String()), 0o600); err != nil {
		return err
	}
	// Backdate the file, so that the provisioner does not wait for it to settle.
	return os.Chtimes(t.fleetPath, time.Time{}, time.Now().Add(-time.Minute))
}

// showMachines waits until the machines are all up and as wanted, and prints them.
func (t *tour) showMachines(ctx context.Context, e *dependency.Engine, wanted func(map[string]cloud.Machine) bool) (map[string]cloud.Machine, error) {
	up := make(map[string]cloud.Machine)
	if err := retry.Until(ctx, "the machines", every(50*time.Millisecond), func(ctx context.Context) (bool, string, error) {
		p, err := provisionerKey.Get(ctx, e)
		if err != nil {
			return false, "", err
		}
		clear(up)
		for name := range p.machines.Status() {
			if up[name], err = p.machines.Get(ctx, name); err != nil {
				return false, "", err
			}
		}
		return wanted(up), fmt.Sprint(len(up), " are up"), nil
	}); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(up)) {
		t.owners[up[name].Disk.Owner] = true
		show(fmt.Sprintf("%-6s pid %d", name, up[name].PID()))
	}
	return up, nil
}

func every(d time.Duration) retry.Wait {
	return retry.Wait{Backoff: retry.Backoff{Max: d}, Timeout: time.Minute}
}

func say(heading string) { fmt.Printf("\n== %s\n", heading) }

func show(text string) {
	for line := range strings.Lines(text) {
		fmt.Println(strings.TrimRight("   "+line, " \n"))
	}
}
