package natsapi

import (
	"bytes"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/frontend/door/doortest"
	"github.com/rendergate/rendergate/internal/scheduler/fair"
)

func TestAFloodOfWaitingRequestsShutsOutOnlyItsOwnTenant(t *testing.T) {
	d := withStub(t, "{}")
	d.Play(doortest.Script{State: api.Queued})
	for range inHand / perRequest {
		check(t, d.PublishMsg(&nats.Msg{Subject: "rendergate.status.noisy.J", Header: nats.Header{"wait": {"10m"}}}))
	}
	// A subscription takes its messages in order, so this comes after the flood.
	d.Ask("status.noisy.J", nil).Want(t, 503, "server_limit", "noisy")
	if has := domain.Bytes(d.door.room.InUse()); has < inHand*9/10 || has > inHand {
		t.Errorf("one tenant alone has %v of %v", has, inHand)
	}
	d.Ask("status.shop.J", nil).Want(t, 200)
	d.Ask("submit.shop", noise(d.door.piece())).Want(t, 202)
	d.Upload("shop", noise(5<<20)).Want(t, 201)
}

// fill takes all the room that a tenant can get, and returns a function that gives it back.
func (d stubbed) fill(tenant string) (empty func()) {
	var taken []fair.Portion
	for n := int64(inHand); n > 0; {
		portion, ok := d.door.room.TryTake(tenant, n)
		taken = append(taken, portion)
		if !ok {
			n /= 2
		}
	}
	return func() {
		for i := range taken {
			taken[i].Return()
		}
	}
}

func TestABodyBeyondTheRoomIsRefusedAndKeepsNone(t *testing.T) {
	d := withStub(t, "{}")
	spare, _ := d.door.room.TryTake("a", int64(perRequest)+100)
	defer d.fill("a")()
	spare.Return()
	d.Ask("submit.a", make([]byte, 101)).Want(t, 503, "server_limit")
	d.Ask("submit.a", make([]byte, 100)).Want(t, 200)
}

func TestAChunkBeyondTheRoomCanBeSentAgain(t *testing.T) {
	d := withStub(t, "{}")
	to, model := d.BeginUpload("a"), noise(1000)
	empty := d.fill("a")
	d.Ask(to.Subject, model).Want(t, 503, "server_limit")
	empty()
	d.Ask(to.Subject, model).Want(t, 204)
	d.awaitRoom(t, 1) // an upload that waits for its next chunk keeps no room for the last
	d.Ask(to.Subject, nil, "offset", "1000").Want(t, 201)
	if _, body := d.Request(); !bytes.Equal(body, model) {
		t.Errorf("the scheduler read %d bytes", len(body))
	}
}

func TestARequestThatArrivesAfterClosingIsRefused(t *testing.T) {
	d := withStub(t, "{}")
	d.close()
	late := d.door.endpoints()[0]
	_, err := d.door.nc.Subscribe("rendergate.late", func(m *nats.Msg) {
		d.door.receive(m.Reply, m.Header, m.Data, func(c *call) { d.door.take(t.Context(), &late, "rendergate.submit.a", c) })
	})
	check(t, err)
	check(t, d.door.nc.Flush())
	d.Ask("late", []byte("model")).Want(t, 503, "stopping")
	d.WantCalls("")
}
