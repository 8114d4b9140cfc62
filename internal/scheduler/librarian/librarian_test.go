package librarian

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/catalog/library"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBroker(t *testing.T) queue.Streams {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	server, err := queue.Embed(t.TempDir(), "127.0.0.1:0", &queue.Credentials{}, quiet)
	must(t, err)
	t.Cleanup(server.Stop)
	js, err := server.Connect(t.Context(), "test", quiet)
	must(t, err)
	t.Cleanup(js.Conn().Close)
	return queue.Streams{JetStream: js, Log: quiet}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "index") }

func open(t *testing.T, streams queue.Streams, path string) *Librarian {
	t.Helper()
	l, err := Open(t.Context(), streams, catalog.New(), Config{Path: path})
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func ref(n int) catalog.Ref {
	return catalog.Ref{Tenant: "acme", SHA256: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n)))}
}

// finish tells a replica of some finished jobs, each with a model of its own and 64 pictures.
func finish(l *Librarian, from, to int) {
	for n := from; n <= to; n++ {
		job := &domain.Job{Revision: uint64(n), ID: fmt.Sprint(n), State: api.Done, Tenant: "acme", Finished: time.Now()}
		job.Model = domain.Model{SHA256: ref(n).SHA256, Blob: domain.Blob{Key: fmt.Sprint("model", n), Size: 1}}
		for width := range 64 {
			job.Views = append(job.Views, domain.Picture{Width: width})
			job.Results = append(job.Results, domain.Result{Blob: domain.Blob{Key: fmt.Sprint(n, "-", width), Size: 1}})
		}
		l.catalog.AddJob(job)
	}
}

func wantJobs(t *testing.T, l *Librarian, n int) {
	t.Helper()
	if state := l.library.State(); state.Items != 65*n || state.Filed != uint64(n) {
		t.Errorf("the library is at %+v, want all of %d jobs", state, n)
	}
}

func TestReplicasThatDecideAtOnceNeverPassALimit(t *testing.T) {
	streams, full := newBroker(t), errors.New("full")
	replicas := []*Librarian{open(t, streams, newPath(t)), open(t, streams, newPath(t))}
	var pins sync.WaitGroup
	for n := range 20 {
		pins.Go(func() {
			err := replicas[n%2].Commit(t.Context(), func(r *library.Reader) ([]library.Change, error) {
				if r.Pinned("acme") >= 5 {
					return nil, full
				}
				return []library.Change{{Keep: &catalog.Model{Ref: ref(n), Blob: domain.Blob{Key: fmt.Sprint(n), Size: 1}, Pinned: true}}}, nil
			})
			if err != nil && !errors.Is(err, full) {
				t.Error(err)
			}
		})
	}
	pins.Wait()
	if got := open(t, streams, newPath(t)).library.State().Items; got != 5 {
		t.Errorf("%d models are pinned", got)
	}
}

func TestFilingThatStopsHalfWayIsFinishedByAnotherReplica(t *testing.T) {
	streams := newBroker(t)
	first, second := open(t, streams, newPath(t)), open(t, streams, newPath(t))
	finish(first, 1, 100)
	finish(second, 1, 100)
	err := first.Commit(t.Context(), func(r *library.Reader) ([]library.Change, error) {
		return r.File(first.catalog.Unfiled(100, 10))[:300], nil
	})
	must(t, err)
	if !first.Needs("5-63") {
		t.Error("a picture that has not been filed may be collected")
	}
	must(t, second.File(t.Context(), 100))
	must(t, first.CatchUp(t.Context()))
	wantJobs(t, first, 100)
	if first.catalog.Needs("100-0") || !first.Needs("100-0") || first.Needs("other") {
		t.Error("the library has not taken over the blobs")
	}
}

func TestAShortenedLogGivesTheSameLibraryToNewAndToLaggingReplicas(t *testing.T) {
	streams := newBroker(t)
	leader := open(t, streams, newPath(t))
	finish(leader, 1, 60)
	must(t, leader.File(t.Context(), 30))
	lagging := open(t, streams, newPath(t))
	must(t, leader.File(t.Context(), 60))
	err := leader.Commit(t.Context(), func(*library.Reader) (changes []library.Change, _ error) {
		for n := 1; n <= 40; n++ {
			changes = append(changes, library.Change{Drop: new(ref(n))})
		}
		return changes, nil
	})
	must(t, err)
	before, err := leader.logSize(t.Context())
	must(t, err)
	must(t, leader.Shorten(t.Context()))
	if after, err := leader.logSize(t.Context()); err != nil || after > before/2 {
		t.Errorf("the log went from %d bytes to %d, with %v", before, after, err)
	}
	must(t, lagging.CatchUp(t.Context()))
	for _, l := range []*Librarian{lagging, open(t, streams, newPath(t))} {
		if got, want := l.library.State(), leader.library.State(); got != want || want.Items != 20*65 {
			t.Errorf("a replica is at %+v, want %+v", got, want)
		}
	}
}

func TestAnIndexOfAnotherLogIsNotTrusted(t *testing.T) {
	for _, entries := range []int{0, 1, 2} {
		path, restored := newPath(t), newBroker(t)
		l := open(t, newBroker(t), path)
		finish(l, 1, 5)
		must(t, l.File(t.Context(), 5))
		must(t, l.Close())
		other := open(t, restored, newPath(t))
		for n := 1; n <= entries; n++ {
			finish(other, n, n)
			must(t, other.File(t.Context(), uint64(n)))
		}
		wantJobs(t, open(t, restored, path), entries)
	}
}

func TestALogThatHasBeenLostIsNotTakenForAnEmptyLibrary(t *testing.T) {
	streams, path := newBroker(t), newPath(t)
	running := open(t, streams, path)
	finish(running, 1, 2)
	must(t, running.File(t.Context(), 1))
	must(t, streams.DeleteStream(t.Context(), "RENDERGATE_CATALOG"))
	_, err := Open(t.Context(), streams, catalog.New(), Config{Path: newPath(t), Begun: true})
	if !errors.Is(err, errLost) || !errors.Is(running.File(t.Context(), 2), errLost) {
		t.Errorf("a new replica got %v, or the running one wrote to the empty log", err)
	}
	wantJobs(t, running, 1)
}

func TestDeletingTakesAsManyTurnsAsItNeeds(t *testing.T) {
	l := open(t, newBroker(t), newPath(t))
	finish(l, 1, 40)
	must(t, l.File(t.Context(), 40))
	var hashes []string
	for n := 2; n <= 50; n++ {
		hashes = append(hashes, ref(n).SHA256)
	}
	models, blobs, err := l.Delete(t.Context(), "acme", hashes, map[string][]string{ref(2).SHA256: {"copy"}})
	if err != nil || models != 39 || len(blobs) != 39*65+1 || l.library.State().Items != 65 || !l.Buried(domain.Blob{Key: "copy"}) {
		t.Errorf("got %d models, %d blobs and %v, and it is at %+v", models, len(blobs), err, l.library.State())
	}
}

func TestALogFromALaterReleaseIsRefused(t *testing.T) {
	streams := newBroker(t)
	open(t, streams, newPath(t))
	_, err := streams.Publish(t.Context(), "rendergate.internal.catalog", []byte(`{"format":3,"write":"w"}`))
	must(t, err)
	if _, err := Open(t.Context(), streams, catalog.New(), Config{Path: newPath(t)}); !errors.Is(err, queue.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func TestAHitOnAnyReplicaKeepsAModel(t *testing.T) {
	streams, views := newBroker(t), []domain.Picture{{Width: 3}}
	leader, follower := open(t, streams, newPath(t)), open(t, streams, newPath(t))
	tend := func(l *Librarian, later time.Duration) {
		must(t, l.Tend(t.Context(), time.Now().Add(later), Surroundings{
			Leading:   func() bool { return l == leader },
			Upgrading: func() bool { return false },
			Followed:  func() uint64 { return 2 },
			Retention: func() domain.Retention { return domain.Retention{Age: time.Hour, Bytes: 1 << 40} },
		}))
	}
	finish(leader, 1, 2)
	tend(leader, 0)
	must(t, follower.CatchUp(t.Context()))
	found, err := follower.Find(ref(1), views)
	must(t, err)
	follower.Hit(ref(1), found, []domain.Result{found.Pictures[0][0].Result})
	tend(follower, 50*time.Minute)
	tend(leader, 70*time.Minute) // which has not read that mark yet
	if !leader.Needs("model1") || leader.Needs("model2") {
		t.Error("the model that was used has gone, or the other has not")
	}
}
