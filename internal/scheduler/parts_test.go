package scheduler

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/engine"
	"github.com/rendergate/rendergate/internal/policy/access"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
	"github.com/rendergate/rendergate/internal/scheduler/intake"
	"github.com/rendergate/rendergate/internal/scheduler/notify"
	"github.com/rendergate/rendergate/internal/store"
)

// These test single parts, in states that a running scheduler passes through too quickly.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// idle returns a scheduler that does not run: it follows no record and takes no step.
func idle(t *testing.T, streams queue.Streams, id string) *Scheduler {
	t.Helper()
	s, err := New(t.Context(), streams.JetStream, Config{ID: id, Intake: intake.Config{Disk: intake.Disk{Dir: t.TempDir()}}}, streams.Log)
	check(t, err)
	t.Cleanup(func() { check(t, s.Models.librarian.Close()) })
	return s
}

func queued(id string) *domain.Job {
	return &domain.Job{
		ID:       idFor("", id),
		State:    api.Queued,
		Cluster:  engine.DefaultCluster,
		Views:    []domain.Picture{domain.DefaultPicture()},
		Created:  time.Now(),
		Deadline: time.Now().Add(time.Hour),
	}
}

func TestALeaseIsReleasedThoughTheShutdownCutItsRenewalShort(t *testing.T) {
	streams := queuetest.Streams(t)
	a, b := idle(t, streams, "a").lease, idle(t, streams, "b").lease
	a.renew(t.Context())
	b.renew(t.Context())
	if !a.ours() || b.ours() {
		t.Fatalf("a has it: %t; b has it: %t", a.ours(), b.ours())
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	a.renew(ended)
	if !a.ours() {
		t.Error("one failed renewal ended the term")
	}
	a.release(t.Context())
	b.renew(t.Context())
	if !b.ours() {
		t.Error("the other has to wait for the term to run out")
	}
	a.renew(t.Context())
	if a.ours() {
		t.Error("both have it")
	}
}

func TestALeaseThatIsNotRenewedRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l lease
		l.until.Store(new(time.Now().Add(queue.LeaseTerm)))
		time.Sleep(queue.LeaseTerm)
		if l.ours() {
			t.Error("it is still ours")
		}
	})
}

func TestACancelThatLosesARaceTriesAgainOnTheVersionThatWon(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	for other, want := range map[api.State]api.State{api.Queued: api.Cancelled, api.Done: api.Done} {
		job, err := s.Jobs.journal.writeJob(t.Context(), queued(string(other)))
		check(t, err)
		_, err = s.Jobs.journal.records.WriteJob(t.Context(), job.Next(other), time.Hour)
		check(t, err)
		job, err = s.Jobs.Cancel(t.Context(), access.Caller{Admin: true}, job.ID)
		if err != nil || job.State != want {
			t.Errorf("after a write of %s: got %+v and %v", other, job, err)
		}
	}
}

func TestAJobThatTheStreamHasButTheCatalogDoesNotIsFound(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	job, err := s.Jobs.journal.records.WriteJob(t.Context(), queued("new"), time.Hour)
	check(t, err)
	_, err = s.Jobs.Get(t.Context(), access.Caller{Admin: true}, job.ID)
	check(t, err)
}

func TestAJobWhoseRecordHasGoneEndsRatherThanWaitForEver(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	job, err := s.Jobs.journal.writeJob(t.Context(), queued("lost"))
	check(t, err)
	check(t, s.Jobs.journal.records.DropJobs(t.Context(), job.Revision+1))
	job, err = s.Jobs.Cancel(t.Context(), access.Caller{Admin: true}, job.ID)
	if err != nil || job.State != api.Expired || s.Jobs.driver.engine.Knows(job.ID) {
		t.Errorf("got %+v and %v", job, err)
	}
}

func TestAProposalThatIsNotStoredIsTakenBackWithItsTurnToWrite(t *testing.T) {
	l := idle(t, queuetest.Streams(t), "a").background.loop
	batch := queued("new")
	batch.Priority = domain.Batch
	batch.Patience = time.Hour
	proposal, err := l.driver.admit(*batch, catalog.Found{})
	check(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	l.write(ended, proposal)
	if l.driver.engine.Knows(proposal.ID) {
		t.Error("the engine still counts it")
	}
	l.write(t.Context(), queued("other"))
	if !l.writing.TryAcquire(maxWrites) {
		t.Error("a turn to write was not given back")
	}
}

func TestOnlyTheLeaseHolderCollects(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	c := s.background.collector
	var following errgroup.Group
	following.Go(func() error { return c.records.Follow(t.Context(), c.journal.apply) })
	t.Cleanup(func() { check(t, following.Wait()) })
	blob := store.Name(1)
	check(t, c.blobs.Store.Put(t.Context(), blob, strings.NewReader("x")))
	sweep := func() error {
		for range 2 {
			check(t, c.sweep(t.Context(), -time.Hour))
		}
		return c.blobs.Store.Check(t.Context(), blob)
	}
	check(t, sweep())
	s.lease.renew(t.Context())
	if err := sweep(); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("with the lease it left the blob: %v", err)
	}
}

func TestWaitsEndSoonAfterTheDoorsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs := &Jobs{catalog: catalog.New(), hub: notify.New()}
		began := time.Now()
		jobs.hub.Drain()
		jobs.Await(t.Context(), queued("a"), time.Hour)
		if waited := time.Since(began); waited == 0 || waited > 10*time.Second {
			t.Errorf("it waited for %v", waited)
		}
	})
}

func TestSnapshotsAreSpacedUnderAFloodAndCatchUpAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs = 1000
		d := newDriver(catalog.New(), notify.New())
		taken := map[*engine.Overview]bool{}
		for i := range jobs {
			job := queued(strconv.Itoa(i))
			job.Revision = 1
			d.apply(job, catalog.Found{})
			taken[d.overview.Load()] = true
			if i < 10 && d.overview.Load().Clusters[0].Queued != i+1 {
				t.Fatalf("change %d of a quiet scheduler does not show", i)
			}
		}
		if len(taken) > jobs/10 || !d.behind {
			t.Errorf("%d snapshots were taken in no time, and behind is %t", len(taken), d.behind)
		}
		time.Sleep(catchUpTick)
		d.change(func(*engine.Engine, time.Time) {})
		if shown := d.overview.Load().Clusters[0].Queued; shown != jobs || d.behind {
			t.Errorf("%d jobs show, and behind is %t", shown, d.behind)
		}
	})
}

func TestJobsOfOneInstantKeepTheirOrderAcrossPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDriver(catalog.New(), notify.New())
		jobs := &Jobs{catalog: d.catalog, driver: d}
		for i := range 5 {
			d.apply(queued(strconv.Itoa(i)), catalog.Found{})
		}
		seen, cursor := map[string]bool{}, ""
		for range 5 {
			list, err := jobs.List(&Filter{Caller: access.Caller{Admin: true}}, cursor, 1)
			check(t, err)
			seen[list.Jobs[0].ID] = true
			cursor = list.Next
		}
		if len(seen) != 5 || cursor != "" {
			t.Errorf("the pages had %d jobs, and end with %q", len(seen), cursor)
		}
	})
}

func TestASharedRequestFindsADuplicateThatHasJustFailed(t *testing.T) {
	d := newDriver(catalog.New(), notify.New())
	failed := queued("failed").End(time.Now(), api.Failed, domain.Because(api.CodeInvalidModel, "it cannot be drawn"))
	failed.Renderer = domain.RendererGL
	failed.Version = "1"
	d.change(func(e *engine.Engine, now time.Time) {
		e.Observe(now, &domain.Report{
			Worker:   "w",
			Cluster:  engine.DefaultCluster,
			Renderer: domain.Renderer{Name: failed.Renderer, Version: failed.Version},
			Devices:  []domain.Device{{UUID: "u", Kind: domain.GPU, Total: domain.GiB, Free: domain.GiB}},
		})
		e.Step(now)
	})
	d.apply(failed, catalog.Found{})
	got := (&cache{driver: d, catalog: d.catalog}).lookUp(*queued("new"), catalog.Found{}, &Request{Shared: true}).Job
	if got == nil || got.ID != failed.ID {
		t.Errorf("got %+v", got)
	}
}

func TestTheLeaseHolderSharesWhatItKnowsOnItsWayOut(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	s.lease.renew(t.Context())
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.background.coordinate(ended)
	stored, err := queue.Versions[engine.Shared](t.Context(), s.background.sharer.state, sharedKey)
	if err != nil || len(stored) != 1 {
		t.Errorf("got %+v and %v", stored, err)
	}
}

func TestACallerWhoLeavesAsItsJobIsWrittenDoesNotLeaveThatInDoubt(t *testing.T) {
	s := idle(t, queuetest.Streams(t), "a")
	gone, leave := context.WithCancel(t.Context())
	leave()
	job, err := s.Submitter.store(gone, queued("new"), taken{})
	if err != nil || job.Revision == 0 {
		t.Errorf("got %+v and %v", job, err)
	}
}
