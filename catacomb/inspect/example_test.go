package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

func ExampleHandler() {
	err := catacomb.Run(context.Background(), "app", func(_ context.Context, c *catacomb.Catacomb) error {
		if err := c.Keep("sweeper", func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}); err != nil {
			return err
		}

		mux := http.NewServeMux() // serve it behind your own authentication
		mux.Handle("/debug/workers", inspect.Handler(c))

		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/debug/workers?format=text", nil))
		fmt.Print(w.Body)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// app [running]
	// └─ sweeper [running]
}

func ExampleLive() {
	var root catacomb.Catacomb
	if err := catacomb.Invoke(context.Background(), catacomb.Plan{Name: "app", Site: &root}); err != nil {
		log.Fatal(err)
	}
	live := inspect.Live(&root, time.Minute)
	probe := func() {
		w := httptest.NewRecorder()
		live.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/livez", nil))
		fmt.Print(w.Code, " ", w.Body)
	}

	probe()
	if err := catacomb.Stop(context.Background(), &root); err != nil {
		log.Fatal(err)
	}
	probe()
	// Output:
	// 200 ok
	// 503 app is dead
}

// startApp returns an engine whose database is running, and whose mailer has failed.
func startApp() *dependency.Engine {
	const database, mailer dependency.Key[string] = "database", "mailer"
	ctx := context.Background()
	engine, err := dependency.NewEngine(ctx, dependency.Config{Name: "app"})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Install(
		dependency.Manifold[string]{Key: database, Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) {
			return "postgres", nil
		}},
		dependency.Manifold[string]{Key: mailer, Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (string, error) {
			return "", retry.Permanent(errors.New("bad password"))
		}},
	)
	if err != nil || engine.Ready(ctx, database) != nil || engine.Ready(ctx, mailer) == nil {
		log.Fatal("the engine did not settle: ", err)
	}
	return engine
}

func ExampleProblems() {
	engine := startApp() // its mailer has failed
	defer engine.Kill()

	for _, p := range inspect.Problems(engine) {
		fmt.Printf("%s: %s %s: %s\n", p.Severity, p.Path, p.Kind, p.Reason)
	}
	// Output:
	// critical: app/mailer failed: bad password
}

func ExampleReady() {
	engine := startApp() // its mailer has failed
	defer engine.Kill()

	for _, ready := range []http.Handler{inspect.Ready(engine), inspect.Ready(engine, "app/database")} {
		w := httptest.NewRecorder()
		ready.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 503 app/mailer is failed
	// 200 ok
}
