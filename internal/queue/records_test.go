package queue_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
)

func TestOneOfManyRacingWritersWinsAndTheRestSeeItsRecord(t *testing.T) {
	jobs := openJobs(t)
	queued := must(jobs.WriteJob(t.Context(), &domain.Job{ID: "j", State: api.Queued}, time.Second))
	var wins atomic.Int64
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			next := queued.Next(api.Running)
			next.Binding.Number = i
			stored, err := jobs.WriteJob(t.Context(), next, time.Second)
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, queue.ErrConflict) || stored.State != api.Running || stored.Binding.Number == i {
				t.Errorf("a loser got %+v, %v", stored, err)
			}
		})
	}
	writers.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d writers won", wins.Load())
	}
}

// mishap takes the place of one try at a write. send is the real one.
type mishap func(send func()) error

// unreliable has a mishap for each of the next writes.
type unreliable struct {
	jetstream.JetStream
	mishaps []mishap
}

func (u *unreliable) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if len(u.mishaps) == 0 {
		return u.JetStream.Publish(ctx, subject, data, options...)
	}
	next := u.mishaps[0]
	u.mishaps = u.mishaps[1:]
	return nil, next(func() { _, _ = u.JetStream.Publish(context.WithoutCancel(ctx), subject, data, options...) })
}

// twoWriters returns two schedulers' handles on one stream. The first is behind the network.
func twoWriters(t *testing.T) (ours, theirs *queue.Records, network *unreliable) {
	streams := queuetest.Streams(t)
	theirs = must(queue.OpenRecords(t.Context(), streams))
	network = &unreliable{JetStream: streams.JetStream}
	streams.JetStream = network
	return must(queue.OpenRecords(t.Context(), streams)), theirs, network
}

func failing(err error) mishap { return func(func()) error { return err } }

func TestAWriteLandsExactlyOnceWhateverIsLost(t *testing.T) {
	var late func()
	for name, mishaps := range map[string][]mishap{
		"the request":                {failing(context.DeadlineExceeded)},
		"the leader":                 {failing(errNoLeader)},
		"another's write, in flight": {failing(errInFlight)},
		"the acknowledgement": {func(send func()) error {
			send()
			return context.DeadlineExceeded
		}},
		"the race with its own first try": {
			func(send func()) error {
				late = send
				return context.DeadlineExceeded
			},
			func(func()) error {
				late()
				return &jetstream.APIError{Code: 400, ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence}
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			jobs, _, network := twoWriters(t)
			job := must(jobs.WriteJob(t.Context(), queued("j"), 0))
			network.mishaps = mishaps
			stored, err := jobs.WriteJob(bounded(t), job.Next(api.Running), 0)
			check(t, err)
			there := must(jobs.ReadJob(t.Context(), "j"))
			if there.State != api.Running || there.Revision != job.Revision+1 || stored.Revision != there.Revision {
				t.Errorf("it returned revision %d, and the job is %s at %d", stored.Revision, there.State, there.Revision)
			}
		})
	}
}

func TestAnothersWriteIsNotTakenForOurLostOne(t *testing.T) {
	ours, theirs, network := twoWriters(t)
	job := must(ours.WriteJob(t.Context(), queued("j"), 0))
	network.mishaps = []mishap{func(func()) error {
		must(theirs.WriteJob(t.Context(), job.Next(api.Running), 0))
		return context.DeadlineExceeded
	}}
	there, err := ours.WriteJob(bounded(t), job.Next(api.Running), 0)
	if !errors.Is(err, queue.ErrConflict) || there.Revision <= job.Revision {
		t.Errorf("got %+v, %v", there, err)
	}
}

func TestANewJobThatHasAlreadyMovedOnWasAcceptedButANamesakeWasNot(t *testing.T) {
	ours, theirs, network := twoWriters(t)
	network.mishaps = []mishap{func(send func()) error {
		send()
		must(theirs.WriteJob(t.Context(), must(theirs.ReadJob(t.Context(), "j")).Next(api.Running), 0))
		return context.DeadlineExceeded
	}}
	job := queued("j")
	if there, err := ours.WriteJob(bounded(t), job, 0); err != nil || there.State != api.Running {
		t.Errorf("got %+v, %v", there, err)
	}
	namesake := queued("j")
	namesake.Created = job.Created.Add(time.Second)
	if there, err := ours.WriteJob(bounded(t), namesake, 0); !errors.Is(err, queue.ErrConflict) || !there.Created.Equal(job.Created) {
		t.Errorf("got %+v, %v", there, err)
	}
}

func TestAWriteDoesNotBringBackAJobThatIsGone(t *testing.T) {
	jobs := openJobs(t)
	job := must(jobs.WriteJob(t.Context(), queued("j"), 0))
	check(t, jobs.DropJobs(t.Context(), job.Revision+1))
	if there, err := jobs.WriteJob(bounded(t), job.Next(api.Running), 0); !errors.Is(err, queue.ErrConflict) || there != nil {
		t.Errorf("got %+v, %v", there, err)
	}
}

func TestAWriteGivesUpOnAFullDiskOrWhenItsCallerDoes(t *testing.T) {
	jobs, _, network := twoWriters(t)
	network.mishaps = []mishap{failing(errNoRoom)}
	if _, err := jobs.WriteJob(t.Context(), queued("j"), 0); !queue.Full(err) {
		t.Errorf("on a full disk: %v", err)
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	network.mishaps = []mishap{func(func()) error {
		leave()
		return errNoLeader
	}}
	if _, err := jobs.WriteJob(ctx, queued("j"), 0); !errors.Is(err, errNoLeader) {
		t.Errorf("once the caller has left: %v", err)
	}
	if !must(jobs.Empty(t.Context())) {
		t.Error("something was stored")
	}
}

func TestAWriteLeavesItsCallersJobAlone(t *testing.T) {
	jobs := openJobs(t)
	job := queued("j")
	stored := must(jobs.WriteJob(t.Context(), job, 0))
	if job.Revision != 0 || stored.Revision == 0 || must(jobs.Empty(t.Context())) {
		t.Errorf("the caller's has revision %d, and the stored one %d", job.Revision, stored.Revision)
	}
}

func upload(sha256 string) *domain.Upload {
	return &domain.Upload{Tenant: "acme", Model: domain.Model{SHA256: sha256}}
}

func TestOnlyFinishedJobsAndUnpinnedUploadsExpire(t *testing.T) {
	streams := queuetest.Streams(t)
	jobs := must(queue.OpenRecords(t.Context(), streams))
	stream := must(streams.Stream(t.Context(), "RENDERGATE_JOBS"))
	wantTTL := func(what string, revision uint64, want string) {
		t.Helper()
		if got := must(stream.GetMsg(t.Context(), revision)).Header.Get("Nats-TTL"); got != want {
			t.Errorf("%s expires after %q, want %q", what, got, want)
		}
	}
	job := must(jobs.WriteJob(t.Context(), queued("j"), time.Hour))
	wantTTL("a waiting job", job.Revision, "")
	job = must(jobs.WriteJob(t.Context(), job.Next(api.Done), time.Hour))
	wantTTL("a finished job", job.Revision, "1h0m0s")
	up := must(jobs.WriteUpload(t.Context(), upload("aa"), time.Hour))
	wantTTL("an upload", up.Revision, "1h0m0s")
	up.Pinned = true
	wantTTL("a pinned upload", must(jobs.WriteUpload(t.Context(), up, time.Hour)).Revision, "")
	if _, err := jobs.WriteUpload(t.Context(), upload("bb"), time.Millisecond); err != nil {
		t.Errorf("with less time left than the server can count: %v", err)
	}
}

func TestAnUploadIsItsTenantsAloneAndOutlivesDroppedJobs(t *testing.T) {
	jobs := openJobs(t)
	up := must(jobs.WriteUpload(t.Context(), upload("aa"), 0))
	for _, tenant := range []string{"other", "*", ">"} {
		theirs := upload("aa")
		theirs.Tenant = tenant
		must(jobs.WriteUpload(t.Context(), theirs, 0)) // which would be a conflict, were it the same record
	}
	if _, err := jobs.WriteUpload(bounded(t), upload("aa"), 0); !errors.Is(err, queue.ErrConflict) {
		t.Errorf("a blind write: %v", err)
	}
	check(t, jobs.DropJobs(t.Context(), up.Revision+1))
	if got, _ := jobs.WriteUpload(bounded(t), upload("aa"), 0); got == nil || got.Revision != up.Revision {
		t.Errorf("got %+v", got)
	}
	check(t, jobs.DropUploads(t.Context(), up.Revision+1))
	must(jobs.WriteUpload(t.Context(), upload("aa"), 0))
}

func TestARecordOfAnotherFormatIsNotRead(t *testing.T) {
	streams := queuetest.Streams(t)
	jobs := must(queue.OpenRecords(t.Context(), streams))
	for record, phrase := range map[string]string{
		`{"format":3,"job":{}}`: "later release",
		`{"job":{}}`:            "no format version",
		`junk`:                  "cannot be read",
	} {
		must(streams.Publish(t.Context(), "rendergate.internal.record.job.j", []byte(record)))
		_, err := jobs.ReadJob(t.Context(), "j")
		wantError(t, err, phrase)
	}
}
