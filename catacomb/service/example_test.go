package service_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/service"
)

func ExampleServe() {
	err := catacomb.Run(context.Background(), "app", func(_ context.Context, c *catacomb.Catacomb) error {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, "hello")
		})}
		if err := service.Serve(c, service.HTTP{Name: "api", Server: server, Listener: listener}); err != nil {
			return err
		}

		response, err := http.Get("http://" + listener.Addr().String())
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(os.Stdout, response.Body)
		return err
	})
	fmt.Println("stopped:", err)
	// Output:
	// hello
	// stopped: <nil>
}

func ExampleExec() {
	err := catacomb.Run(context.Background(), "app", func(ctx context.Context, c *catacomb.Catacomb) error {
		if err := service.Exec(c, service.Process{Name: "agent", Cmd: exec.Command("go", "no-such-command")}); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
	fmt.Println(err)
	// Output: app/agent: exit status 2
}
