package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
	"github.com/rendergate/rendergate/internal/store/s3/s3test"
)

func put(t *testing.T, s *Store, size domain.Bytes) (domain.Blob, []byte) {
	t.Helper()
	blob, data := Name(size), make([]byte, size)
	rand.Read(data)
	if err := s.Put(t.Context(), blob, bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
	return blob, data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantBlob(t *testing.T, s *Store, blob domain.Blob, want []byte) {
	t.Helper()
	if got, err := s.Read(t.Context(), blob); err != nil || !bytes.Equal(got, want) {
		t.Errorf("a blob of %d bytes reads as %d others: %v", len(want), len(got), err)
	}
}

func wantKeys(t *testing.T, b Backend, want ...string) {
	t.Helper()
	var got []string
	for key, err := range b.Keys(t.Context()) {
		must(t, err)
		got = append(got, key)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the keys are %q, want %q", got, want)
	}
}

// backends are those that must keep the contract.
var backends = map[string]func(*testing.T) Backend{
	"jetstream": func(t *testing.T) Backend {
		b, err := CreateOnJetStream(t.Context(), queuetest.Streams(t))
		if err != nil {
			t.Fatal(err)
		}
		return b
	},
	"files":  func(t *testing.T) Backend { return newFiles(t) },
	"served": func(t *testing.T) Backend { return servedFrom(t, newFiles(t)) },
	"s3": func(t *testing.T) Backend {
		s3test.Use(t, s3test.Start(t, "blobs"))
		b, err := CreateOnS3(t.Context(), "s3://blobs/a folder")
		if err != nil {
			t.Fatal(err)
		}
		return b
	},
}

func onEach(t *testing.T, test func(t *testing.T, s *Store, part domain.Bytes)) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			b := open(t)
			test(t, New(b, nil), b.PartSize())
		})
	}
}

func TestBlobsComeBackWholeAtEverySizeAroundAPart(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store, part domain.Bytes) {
		for _, size := range []domain.Bytes{1, smallPart, smallPart + 1, part - 1, part, 2*part + 1} {
			blob, data := put(t, s, size)
			var got bytes.Buffer
			err := errors.Join(s.Put(t.Context(), blob, bytes.NewReader(data)), s.Check(t.Context(), blob), s.Get(t.Context(), blob, &got))
			if err != nil || !bytes.Equal(got.Bytes(), data) {
				t.Errorf("%d bytes: got %d, %v", size, got.Len(), err)
			}
			wantBlob(t, s, blob, data)
		}
	})
}

func TestOnlyWhatIsOldAndUnwantedTwiceIsCollected(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store, part domain.Bytes) {
		kept, _ := put(t, s, 100)
		dropped, _ := put(t, s, part+1)
		half := Name(2 * part)
		if s.Put(t.Context(), half, bytes.NewReader(make([]byte, part))) == nil || !errors.Is(s.Check(t.Context(), half), ErrNotFound) {
			t.Error("an interrupted put passed for a whole one")
		}
		c := Collector{Store: s}
		for i, want := range []int{0, 0, 0, 2, 0} {
			grace := time.Hour
			if i >= 2 {
				grace = 0
			}
			if deleted, err := c.Sweep(t.Context(), grace, func(key string) bool { return key == kept.Key }); err != nil || deleted != want {
				t.Fatalf("sweep %d deleted %d, %v; want %d", i, deleted, err, want)
			}
		}
		if there, gone := s.Get(t.Context(), kept, io.Discard), s.Check(t.Context(), dropped); there != nil || !errors.Is(gone, ErrNotFound) {
			t.Errorf("the wanted blob: %v; the other: %v", there, gone)
		}
	})
}

func TestDeleteTakesEveryPartOfOneBlobAndKeysNamesEachBlobOnce(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store, part domain.Bytes) {
		gone, _ := put(t, s, 2*part+1)
		kept, data := put(t, s, 2*part+1)
		for range 2 {
			must(t, s.Delete(t.Context(), gone.Key))
		}
		for part := range 3 {
			if _, err := s.backend().Get(t.Context(), gone, part, nil); !errors.Is(err, ErrNotFound) {
				t.Errorf("part %d of the deleted blob: %v", part, err)
			}
		}
		wantBlob(t, s, kept, data)
		wantKeys(t, s.backend(), kept.Key)
	})
}

func TestDeletingAnEmptyKeyOrAWildcardTakesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store, _ domain.Bytes) {
		kept, data := put(t, s, 10)
		must(t, s.Delete(t.Context(), ""))
		for _, key := range []string{"*", ">", "."} {
			if s.Delete(t.Context(), key) == nil {
				t.Errorf("%q was taken for a key", key)
			}
		}
		wantBlob(t, s, kept, data)
	})
}

func TestAStreamsKeysAreListedBeyondTheServersFirstPage(t *testing.T) {
	const blobs, batch = natsserver.JSMaxSubjectDetails + 1, 1000
	streams := queuetest.Streams(t)
	config := jetstream.StreamConfig{Name: streamName, Subjects: []string{allParts("*")}, Storage: jetstream.MemoryStorage}
	_, err := streams.CreateStream(t.Context(), config)
	must(t, err)
	backend := OnJetStream(streams)
	for i := range blobs {
		if blob := Name(1); i%batch == 0 { // which waits for those before it
			must(t, backend.Put(t.Context(), blob, 0, nil))
		} else {
			must(t, streams.Conn().Publish(subject(blob.Key, 0), nil))
		}
	}
	listed := map[string]bool{}
	for key, err := range backend.Keys(t.Context()) {
		must(t, err)
		listed[key] = true
	}
	if len(listed) != blobs {
		t.Errorf("%d of %d were listed", len(listed), blobs)
	}
}

// lagging is a replica that has not heard of any part.
type lagging struct{ jetstream.Stream }

func (lagging) GetLastMsgForSubject(context.Context, string) (*jetstream.RawStreamMsg, error) {
	return nil, jetstream.ErrMsgNotFound
}

func TestAReplicaThatLagsDoesNotMakeABlobMissing(t *testing.T) {
	backend := backends["jetstream"](t).(*JetStream)
	s := New(backend, nil)
	blob, data := put(t, s, messagePart+1)
	backend.stream.Store(new(jetstream.Stream(lagging{})))
	wantBlob(t, s, blob, data)
	if err := s.Check(t.Context(), Name(1)); !errors.Is(err, ErrNotFound) {
		t.Errorf("one that the leader lacks too: %v", err)
	}
}

func TestALocationThatCannotBeWrittenIsRefusedAtTheStart(t *testing.T) {
	s3test.Use(t, s3test.Start(t, "blobs"))
	for _, location := range []string{"blobs/folder", "s3://", "s3://missing/folder"} {
		if _, err := CreateOnS3(t.Context(), location); err == nil || !strings.Contains(err.Error(), "--store "+location) {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestAPartOfTheWrongSizeIsNotPassedOn(t *testing.T) {
	backend := newMemory(4)
	s := New(backend, nil)
	blob, _ := put(t, s, 10)
	backend.blobs[blob.Key][1] = []byte{1}
	var got bytes.Buffer
	if err := s.Get(t.Context(), blob, &got); err == nil || got.Len() != 4 {
		t.Errorf("got %d bytes, %v", got.Len(), err)
	}
}

func TestGetStopsWhenItsReaderHasGone(t *testing.T) {
	s := New(newMemory(4), nil)
	blob, _ := put(t, s, 10)
	r, w := io.Pipe()
	r.Close()
	if err := s.Get(t.Context(), blob, w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestPutsShareABoundOnBytesInFlightAndFailedOnesGiveTheirsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newMemory(inFlight / 4)
		var sent atomic.Int64
		backend.before = func(ctx context.Context, part int) error {
			sent.Add(1)
			return hanging(ctx, part)
		}
		s := New(backend, nil)
		data := make([]byte, backend.partSize)
		var puts sync.WaitGroup
		for range 6 {
			puts.Go(func() {
				if err := s.Put(t.Context(), Name(backend.partSize), bytes.NewReader(data)); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			})
		}
		synctest.Wait()
		if sent.Load() != 4 {
			t.Errorf("%d parts are in flight, want 4", sent.Load())
		}
		puts.Wait()
	})
}
