package natsapi

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/edge"
	"github.com/rendergate/rendergate/internal/frontend/door/doortest"
	"github.com/rendergate/rendergate/internal/scheduler"
)

// stacks is a log that counts the entries with this file in their stack.
type stacks struct{ atomic.Int32 }

func (s *stacks) Write(entry []byte) (int, error) {
	if bytes.Contains(entry, []byte("panic_test.go")) {
		s.Add(1)
	}
	return len(entry), nil
}

// oneSeat refuses every request after one that has kept its seat.
const oneSeat = "edge: {limits: [{name: one, key: server, algorithm: in_flight, max: 1}]}"

func openDoor(t *testing.T) (stubbed, *stacks) {
	logged := &stacks{}
	stub := doortest.NewStub(t, oneSeat)
	stub.Desk.Log = slog.New(slog.NewTextHandler(logged, nil))
	return open(t, stub), logged
}

// addEndpoint returns the subject of a new endpoint, for one tenant.
func addEndpoint(t *testing.T, d *Door, handle func(context.Context, *call) error) string {
	e := &endpoint{name: "test", kind: edge.Others, handle: handle}
	check(t, d.service.AddEndpoint(e.name, d.handler(t.Context(), e), micro.WithEndpointSubject("rendergate.test.>")))
	check(t, d.nc.Flush())
	return "rendergate.test.shop"
}

func wantFault(t *testing.T, d stubbed, subject string) {
	t.Helper()
	d.Ask(subject, []byte("a body")).Want(t, 503).WantHeaders(t, micro.ErrorHeader, string(api.CodeUnavailable))
	d.awaitIdle(t)
}

func TestAPanicIsAnsweredAndGivesUpItsRoomAndSeat(t *testing.T) {
	d, logged := openDoor(t)
	subject := addEndpoint(t, d.door, func(context.Context, *call) error { panic("in a request") })
	wantFault(t, d, subject)
	wantFault(t, d, subject)
	if n := logged.Load(); n != 2 {
		t.Errorf("two panics logged %d stacks", n)
	}
}

func TestAPanicInACallbackIsAnswered(t *testing.T) {
	d, _ := openDoor(t)
	_, err := d.door.nc.Subscribe("rendergate.callback", func(m *nats.Msg) {
		d.door.receive(m.Reply, m.Header, m.Data, func(*call) { panic("in a callback") })
	})
	check(t, err)
	check(t, d.door.nc.Flush())
	wantFault(t, d, "rendergate.callback")
}

func TestAPanicAfterTheAnswerSendsNoSecondOne(t *testing.T) {
	d, _ := openDoor(t)
	subject := addEndpoint(t, d.door, func(_ context.Context, c *call) error {
		c.send(http.StatusNoContent, nats.Header{}, nil)
		panic("afterwards")
	})
	answers, err := d.door.nc.SubscribeSync(nats.NewInbox())
	check(t, err)
	check(t, d.door.nc.PublishRequest(subject, answers.Subject, nil))
	_, err = answers.NextMsg(doortest.Patience)
	check(t, err)
	d.awaitIdle(t)
	check(t, d.door.nc.Flush())
	if more, _, _ := answers.Pending(); more > 0 {
		t.Error("it was answered twice")
	}
}

// brokenUploads panics once it has read a model.
type brokenUploads struct{}

func (brokenUploads) Store(_ context.Context, r *scheduler.Request, _ bool) (api.Model, bool, error) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic("in an upload")
}

func TestAPanicInAnUploadIsToldToItsChunk(t *testing.T) {
	d, logged := openDoor(t)
	d.door.desk.Uploads = brokenUploads{}
	to := d.BeginUpload("shop")
	d.Ask(to.Subject, []byte("{}"))
	got := d.Ask(to.Subject, nil, "offset", "2")
	d.awaitIdle(t)
	if got.Status != 503 || logged.Load() != 1 {
		t.Errorf("got %s, with %d stacks logged", got.Body, logged.Load())
	}
	d.Ask(to.Subject, nil, "offset", "2").Want(t, 404, "no such upload")
}
