package natsapi

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/rendergate/rendergate/internal/frontend/door/doortest"
	"github.com/rendergate/rendergate/internal/scheduler/schedulertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = doortest.Check

// stubbed is the door, on a NATS server of its own, before a stand-in that notes its calls.
type stubbed struct {
	*doortest.Bus
	*doortest.Stub
	broker *schedulertest.Broker
	door   *Door
	// giveUp ends the requests in hand, and close closes the door.
	giveUp, close func()
}

func withStub(t *testing.T, policy string) stubbed {
	t.Parallel()
	return open(t, doortest.NewStub(t, policy))
}

func open(t *testing.T, stub *doortest.Stub) stubbed {
	return openOn(t, schedulertest.NewBroker(t, slog.New(slog.DiscardHandler)), stub)
}

func openOn(t *testing.T, broker *schedulertest.Broker, stub *doortest.Stub) stubbed {
	ctx, giveUp := context.WithCancel(t.Context())
	nc := broker.Connect().Conn()
	d, err := Open(ctx, nc, stub.Desk)
	check(t, err)
	check(t, nc.Flush())
	opened := stubbed{
		Bus:    doortest.NewBus(t, broker.Connect().Conn()),
		Stub:   stub,
		broker: broker,
		door:   d,
		giveUp: giveUp,
		close:  sync.OnceFunc(d.Close),
	}
	t.Cleanup(func() {
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			opened.close()
		}()
		awaitClosed(t, "every request has ended", closed)
		opened.awaitIdle(t)
	})
	return opened
}

func awaitClosed(t *testing.T, what string, c <-chan struct{}) {
	t.Helper()
	doortest.Eventually(t, what, func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	})
}

// awaitRoom waits until no more than so many requests are in hand, all without bodies.
func (d stubbed) awaitRoom(t *testing.T, requests int64) {
	t.Helper()
	doortest.Eventually(t, "the room has been given back", func() bool { return d.door.room.InUse() <= requests*int64(perRequest) })
}

func (d stubbed) awaitIdle(t *testing.T) {
	t.Helper()
	d.awaitRoom(t, 0)
}
