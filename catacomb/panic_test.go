package catacomb_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/retry"
)

func explode(context.Context) error { panic(errBoom) }

func exit(context.Context) error {
	runtime.Goexit()
	return nil
}

// places has each way in which a catacomb comes to run user code.
var places = map[string]func(f *fixture, w *worker, code task) error{
	"Work":    func(f *fixture, w *worker, code task) error { return w.Add(f.start(w.ctx, "child", onKilled(code))) },
	"job":     func(_ *fixture, w *worker, code task) error { return w.Go("job", code) },
	"service": func(_ *fixture, w *worker, code task) error { return w.Keep("service", code) },
	"hook":    func(_ *fixture, w *worker, code task) error { return w.OnDying("hook", code) },
	"cleanup": func(_ *fixture, w *worker, code task) error { return w.Defer("cleanup", code) },
	"foreign Wait": func(_ *fixture, w *worker, code task) error {
		return w.Add(funcs{func() {}, func() error { return code(w.ctx) }})
	},
	"foreign Kill": func(_ *fixture, w *worker, code task) error {
		alien := newForeign()
		return w.Add(funcs{func() { alien.Kill(); _ = code(w.ctx) }, alien.Wait})
	},
	"own Kill": func(f *fixture, w *worker, code task) error {
		return w.Add(f.override(f.ctx, &overrider{onKill: func() { _ = code(w.ctx) }}, idle))
	},
	"own Wait": func(f *fixture, w *worker, code task) error {
		return w.Add(f.override(f.ctx, &overrider{onWait: func(error) error { return code(w.ctx) }}, idle))
	},
}

func onKilled(code task) task {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return code(ctx)
	}
}

func TestAPanicOrGoexitBecomesAnErrorWithItsStack(t *testing.T) {
	for name, code := range map[string]task{"explode": explode, "exit": exit} {
		t.Run(name, func(t *testing.T) {
			each(t, places, func(f *fixture, place func(*fixture, *worker, task) error) {
				var j journal
				w := f.root()
				require.NoError(f, w.Defer("last", j.note("cleanup")))
				require.NoError(f, place(f, w, code))

				var p *catacomb.PanicError
				require.ErrorAs(f, stop(w), &p)
				assert.Contains(f, string(p.Stack), "catacomb_test."+name)
				assert.Len(f, f.log.Find("catacomb_test."+name), 1)
				assert.Len(f, j.read(), 1)
			})
		})
	}
}

func TestAPanicIsLoggedBeforeTheShutdownEnds(t *testing.T) {
	bubble(t, func(f *fixture) {
		g := make(gate)
		w := f.start(f.ctx, "root", g.block)
		require.NoError(f, w.Go("job", explode))
		assert.Equal(f, "dying", state(w))
		assert.Len(f, f.log.Find("worker=root/job"), 1)
		close(g)
		assert.EqualError(f, w.Wait(), "root/job: panic: boom")
		assert.ErrorIs(f, w.Wait(), errBoom)
	})
}

func TestAPanicOrAStuckShutdownCarriesNoMarker(t *testing.T) {
	bubble(t, func(f *fixture) {
		fatal := retry.Permanent(errBoom)
		assert.True(f, errs.Has(errs.Permanent, f.start(f.ctx, "root", returning(fatal)).Wait()))
		assert.False(f, errs.Has(errs.Permanent, f.start(f.ctx, "root", func(context.Context) error { panic(fatal) }).Wait()))
		assert.False(f, errs.Has(errs.Permanent, &catacomb.StuckError{Cause: fatal}))
	})
}

type writerFunc func()

func (w writerFunc) Write(p []byte) (int, error) {
	w()
	return len(p), nil
}

func TestABrokenLogHandlerDoesNotBreakTheShutdown(t *testing.T) {
	each(t, map[string]writerFunc{"panic": func() { panic("log") }, "Goexit": runtime.Goexit}, func(f *fixture, out writerFunc) {
		w := f.start(catacomb.WithLogger(f.ctx, slog.New(slog.NewTextHandler(out, nil))), "root", idle)
		f.start(w.ctx, "implicit", returning(errLater)) //lostworker:ignore it is left as an implicit child
		synctest.Wait()
		require.NoError(f, w.Go("job", explode))
		assert.ErrorIs(f, w.Wait(), errBoom)
	})
}

func TestWithCrashOnPanicEndsTheProgram(t *testing.T) {
	const env = "CATACOMB_TEST_CRASH"
	codes := map[string]task{"explode": explode, "exit": exit}
	if code := codes[os.Getenv(env)]; code != nil {
		var c catacomb.Catacomb
		ctx := catacomb.WithCrashOnPanic(context.Background(), true)
		require.NoError(t, catacomb.Invoke(ctx, catacomb.Plan{Site: &c, Work: onKilled(code)}))
		fmt.Println("survived:", stop(&c))
		return
	}
	for name, want := range map[string]string{"explode": "panic: boom", "exit": "panic: runtime.Goexit was called"} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), env+"="+name, "GOTRACEBACK=single")
		out, err := cmd.CombinedOutput()
		assert.ErrorAs(t, err, new(*exec.ExitError))
		assert.Contains(t, string(out), want)
		assert.Contains(t, string(out), "catacomb_test."+name)
		assert.NotContains(t, string(out), "survived")
	}
}

func TestCrashOnPanicCanBeTurnedOffFurtherDown(t *testing.T) {
	bubble(t, func(f *fixture) {
		ctx := catacomb.WithCrashOnPanic(catacomb.WithCrashOnPanic(f.ctx, true), false)
		assert.ErrorAs(f, f.start(ctx, "root", explode).Wait(), new(*catacomb.PanicError))
	})
}
