package local

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/controlplane"
)

// A Replica is a worker that keeps one process of the operator running, as a
// Deployment would, with the rights of its service account.
type Replica struct {
	catacomb.Catacomb

	Name                string
	MetricsURL, PageURL string

	log     string
	process atomic.Pointer[controlplane.Process]
}

// A Command is how to run the operator, without the flags that say where.
type Command struct {
	Path      string
	Args, Env []string
}

// StartReplica starts a replica, which lasts until it is killed or ctx ends.
func (c *Cluster) StartReplica(ctx context.Context, name string, command Command) (*Replica, error) {
	ports, err := controlplane.FreePorts(2)
	if err != nil {
		return nil, err
	}
	metrics, page := "127.0.0.1:"+ports[0], "127.0.0.1:"+ports[1]
	r := &Replica{Name: name, MetricsURL: "http://" + metrics, PageURL: "http://" + page, log: c.Plane.Path(name + ".log")}
	args := append([]string{"-kubeconfig", c.Kubeconfig, "-ec2", c.EC2.URL, "-metrics", metrics, "-page", page}, command.Args...)

	return r, catacomb.Invoke(ctx, catacomb.Plan{Name: name, Site: &r.Catacomb, Work: func(ctx context.Context) error {
		for ctx.Err() == nil {
			cmd := exec.Command(command.Path, args...)
			cmd.Env = append([]string{"AWS_EC2_METADATA_DISABLED=true"}, command.Env...)
			if err := r.runOnce(ctx, cmd); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
			case <-time.After(2 * time.Second):
			}
		}
		return nil
	}})
}

func (r *Replica) runOnce(ctx context.Context, cmd *exec.Cmd) error {
	p, err := controlplane.StartProcess(cmd, r.log)
	if err != nil {
		return err
	}
	r.process.Store(p)
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.Dead()
	return nil
}

// Process returns the latest process, or nil before the first. Its Kill is kill -9.
func (r *Replica) Process() *controlplane.Process { return r.process.Load() }

// Log returns what all of its processes have written.
func (r *Replica) Log() string {
	text, _ := os.ReadFile(r.log) // there is none before the first
	return string(text)
}

// Leads reports whether it says that it holds the lease.
func (r *Replica) Leads(ctx context.Context) bool {
	metrics, err := Get(ctx, r.MetricsURL+"/metrics")
	return err == nil && strings.Contains(metrics, `leader_election_master_status{name="`+Name+`"} 1`)
}

// Get returns the body at a replica's URL. A status other than 200 is an error.
func Get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status + ": " + string(body))
	}
	return string(body), err
}
