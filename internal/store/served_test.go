package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/internal/queue"
)

// serving returns the server of f, and a client of it.
func serving(t testing.TB, f *Files) (*server, *Served) {
	t.Helper()
	s := newServer(f)
	stop, err := s.start()
	must(t, err)
	t.Cleanup(stop)
	served, err := OnServed(f.nc)
	must(t, err)
	return s, served
}

func servedFrom(t testing.TB, f *Files) *Served {
	t.Helper()
	_, served := serving(t, f)
	return served
}

func TestManyWorkersDeliverAndFetchAtOnce(t *testing.T) {
	f := newFiles(t)
	servedFrom(t, f)
	data := bytes.Repeat([]byte("mesh"), int(smallPart))
	var workers errgroup.Group
	for range 6 {
		served, err := OnServed(f.nc)
		must(t, err)
		for range turnsEach + 2 {
			workers.Go(func() error {
				s, blob := New(served, nil), Name(4*smallPart)
				if err := s.Put(t.Context(), blob, bytes.NewReader(data)); err != nil {
					return err
				}
				wantBlob(t, s, blob, data)
				return nil
			})
		}
	}
	must(t, workers.Wait())
}

func TestLargePartsTravelOnlyInATurnAndSmallOnesDoNotWaitForThem(t *testing.T) {
	f := newFiles(t)
	_, served := serving(t, f)
	large, data := put(t, New(f, nil), messagePart)
	var unacknowledged []*nats.Msg
	for range largeAtOnce {
		m, err := served.send(t.Context(), request{verb: verbGet, blob: large}, nil)
		must(t, err)
		unacknowledged = append(unacknowledged, m)
	}

	before := served.nc.Stats()
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if served.Put(soon, Name(messagePart), 0, data) == nil || served.nc.Stats().OutBytes > before.OutBytes {
		t.Error("a large part was sent without a turn")
	}
	s := New(served, nil)
	small, want := put(t, s, smallPart)
	wantBlob(t, s, small, want)

	must(t, served.nc.Publish(unacknowledged[0].Reply, nil))
	wantBlob(t, s, large, data)
}

func TestAWorkerThatVanishesGivesItsTurnBack(t *testing.T) {
	f := newFiles(t)
	_, served := serving(t, f)
	deaf, err := served.nc.SubscribeSync(nats.NewInbox())
	must(t, err)
	for range 2 * largeAtOnce {
		r := request{verb: verbPut, blob: Name(messagePart), patience: 50 * time.Millisecond}
		must(t, served.nc.PublishRequest(r.subject(), deaf.Subject, nil))
	}
	put(t, New(served, nil), messagePart)
}

func TestRequestsBeyondTheBoundAreRefusedAndNotKept(t *testing.T) {
	server, served := serving(t, newFiles(t))
	must(t, server.waiting.Acquire(t.Context(), mostWaiting))
	err := served.Put(t.Context(), Name(1), 0, []byte{1})
	server.waiting.Release(mostWaiting)
	if err == nil || !strings.Contains(err.Error(), errBusy.Error()) {
		t.Errorf("got %v", err)
	}
	must(t, served.Put(t.Context(), Name(1), 0, []byte{1}))
}

func TestAMalformedRequestIsRefused(t *testing.T) {
	f := newFiles(t)
	served := servedFrom(t, f)
	blob, _ := put(t, New(f, nil), 1)
	for _, subject := range []string{
		"get", "eat.1.0.9000.KEY", "get.-1.0.9000.KEY", "get.1.-1.9000.KEY", "get.1.1.9000.KEY", "get.1.0.soon.KEY",
		"get.1.99999999999999999999.9000.KEY", "put.1.0.9000./tmp/x", "put.2.0.9000.KEY", "delete.0.0.9000.KEY.more",
	} {
		_, err := exchange(t.Context(), served.nc, queue.Files+strings.ReplaceAll(subject, "KEY", blob.Key), []byte{1})
		if err == nil {
			t.Errorf("%s was answered", subject)
		}
	}
	wantFiles(t, f, blob.Key)
}

func TestABlobIsNotMissingJustBecauseItsSchedulerIsAway(t *testing.T) {
	f := newFiles(t)
	blob, _ := put(t, New(f, nil), 1)
	served, err := OnServed(f.nc)
	must(t, err)
	if _, err := served.Get(t.Context(), blob, 0, nil); !errors.Is(err, nats.ErrNoResponders) || errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestKeysComeInPagesWhichTogetherHaveThemAll(t *testing.T) {
	f := newFiles(t)
	var want []string
	for range 2*pageSize/26 + 1 {
		blob := Name(1)
		must(t, os.WriteFile(pathOf(t, f, blob), nil, 0o600))
		want = append(want, blob.Key)
	}
	served := servedFrom(t, f)
	wantKeys(t, served, want...)
	if pages := served.nc.Stats().InMsgs; pages != 3 {
		t.Errorf("they came in %d messages", pages)
	}
}
