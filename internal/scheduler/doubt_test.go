package scheduler_test

import (
	"bytes"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/scheduler"
	"github.com/rendergate/rendergate/internal/scheduler/fault"
	"github.com/rendergate/rendergate/internal/scheduler/schedulertest"
)

// lossyLink carries the first record of a job to the broker, and from then on nothing back, until it is mended.
type lossyLink struct{ deaf, mended atomic.Bool }

func (l *lossyLink) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return lossyConn{conn, l}, err
}

type lossyConn struct {
	net.Conn
	link *lossyLink
}

func (c lossyConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("PUB rendergate.internal.record.job.")) {
		c.link.deaf.Store(true)
	}
	return c.Conn.Write(p)
}

func (c lossyConn) Read(p []byte) (int, error) {
	for lost := false; ; lost = true {
		n, err := c.Conn.Read(p)
		switch {
		case err != nil || !c.link.deaf.Load():
			return n, err
		case c.link.mended.Load() && lost:
			return 0, net.ErrClosed // what follows may begin in the middle of a message
		case c.link.mended.Load():
			return n, nil
		}
	}
}

// loseAcknowledgement submits a request through such a link, and returns the error once the link is mended.
func loseAcknowledgement(t *testing.T, change func(*scheduler.Request)) (*replica, error) {
	t.Parallel()
	broker, link, config := schedulertest.NewBroker(t, quiet), &lossyLink{}, schedulertest.Config(t, "")
	nc, err := nats.Connect(broker.Connect().Conn().ConnectedUrl(), nats.SetCustomDialer(link))
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	must(t, err)
	s, stop := broker.StartOn(js, config)
	r := &replica{Scheduler: s, t: t, broker: broker, config: config, stop: stop}

	request := r.request(model(1), "priority=batch")
	change(request)
	_, err = r.Submitter.Submit(t.Context(), request)
	link.mended.Store(true)
	r.broker.AddWorker("w", "default")
	waitFor(t, "the job shows after all", func() bool { return r.Ready() == nil && len(r.list(scheduler.Filter{Caller: admin})) == 1 })
	return r, err
}

func TestAWriteThatGotNoAnswerNamesItsJobAndInvitesNoRetry(t *testing.T) {
	r, err := loseAcknowledgement(t, func(*scheduler.Request) {})
	problem, shown := errors.AsType[*api.Problem](err)
	if !shown || problem.Code != api.CodeOutcomeUnknown || problem.Retryable || problem.Status >= 500 || problem.RetryAfter > 0 {
		t.Fatalf("got %+v, %v", problem, err)
	}
	job, err := r.Jobs.Get(t.Context(), acme, problem.Job)
	must(t, err)
	r.awaitState(job, api.Done)
}

func TestAWriteThatGotNoAnswerMayBeRetriedIfTheRetryFindsItsJob(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*scheduler.Request){
		"by its key":   func(r *scheduler.Request) { r.Key = "k" },
		"as identical": func(r *scheduler.Request) { r.Shared = true },
	} {
		t.Run(name, func(t *testing.T) {
			r, err := loseAcknowledgement(t, change)
			if _, shown := errors.AsType[*api.Problem](err); err == nil || shown || !fault.Explain(quiet, err).Code.Retryable() {
				t.Fatalf("got %v", err)
			}
			again := r.request(model(1), "priority=batch")
			change(again)
			r.awaitState(r.accept(again), api.Done)
			r.wantJobs(1)
		})
	}
}
