package command

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/rendergate/rendergate/client"
	"github.com/rendergate/rendergate/internal/cli/console"
)

// remote holds the flags of every command that calls a server.
type remote struct {
	Server string `default:"http://127.0.0.1:8470" placeholder:"URL" help:"The scheduler (${default})."`
	Key    string `help:"Your key. The variable keeps it out of the list of processes."`
	Tenant string `help:"The tenant to act as."`
	JSON   bool   `name:"json" help:"Print JSON, one value a line."`
}

const (
	// fewRetries get a command past a blip, and still tell a person soon that the server is down.
	fewRetries = 2
	// patientRetries is how many refusals or network errors in a row a run of many requests waits out.
	patientRetries = 100
	// idleConnections is high so that a run with many jobs in flight reuses its connections.
	idleConnections = 1024
)

func (r *remote) client() *client.Client {
	address := r.Server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return &client.Client{
		URL:     address,
		Key:     strings.TrimSpace(r.Key),
		Tenant:  r.Tenant,
		Retries: fewRetries,
		HTTP: &http.Client{Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			MaxIdleConnsPerHost:   idleConnections,
			IdleConnTimeout:       time.Minute,
			ExpectContinueTimeout: 5 * time.Second,
		}},
	}
}

// done reports an action that has no other result.
func (r *remote) done(out *console.Console, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return out.Show(r.JSON, map[string]string{"result": message}, func(w io.Writer) { fmt.Fprintln(w, message) })
}

// firstOf returns the first items of a list, or with a limit of 0 all of them.
func firstOf[T any](list iter.Seq2[T, error], limit int) (items []T, err error) {
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
		if len(items) == limit {
			break
		}
	}
	return items, nil
}

// printEach prints a line of JSON for each value.
func printEach[T any](out *console.Console, values []T) error {
	for _, value := range values {
		if err := out.JSON(value); err != nil {
			return err
		}
	}
	return nil
}
