package inspect_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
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
