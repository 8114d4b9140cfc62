package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/scheduler/fault"
	"github.com/rendergate/rendergate/internal/scheduler/intake"
	"github.com/rendergate/rendergate/internal/scheduler/settings"
)

// Bulk acts on all the jobs that have some labels.
type Bulk struct {
	jobs     *Jobs
	models   *Models
	journal  *journal
	driver   *driver
	settings *settings.Settings
	disk     intake.Disk
	log      *slog.Logger
}

// Act does something to all the jobs that a filter selects, which must name a label.
func (b *Bulk) Act(ctx context.Context, action api.Action, f *Filter) (api.Acted, error) {
	if len(f.Labels) == 0 {
		return api.Acted{}, domain.Because(api.CodeBadOption, "option label is needed, so that no slip can touch every job")
	}
	if _, err := b.journal.catchUp(ctx); err != nil { // other replicas have accepted some
		return api.Acted{}, err
	}
	switch action {
	case api.Pause:
		return b.switchPause(ctx, f, b.settings.Pause)
	case api.Resume:
		return b.switchPause(ctx, f, b.settings.Resume)
	case api.Cancel:
		why := domain.Because(api.CodeCancelledByLabel, "the job was cancelled, with all that have its label")
		return b.cancelEach(ctx, b.jobs.selected(f), why)
	case api.Retry:
		return b.actOnEach(ctx, b.jobs.selected(f), b.retry)
	default:
		return api.Acted{}, domain.Because(api.CodeNotFound, "there is no action %.32q; it may be pause, resume, cancel, retry or delete", action)
	}
}

func (b *Bulk) switchPause(ctx context.Context, f *Filter, change func(context.Context, domain.Pause) error) (api.Acted, error) {
	if f.State != "" || f.Cluster != "" || f.Model != "" {
		return api.Acted{}, domain.Because(api.CodeBadOption, "a pause goes by labels and tenant only")
	}
	p := domain.Pause{Tenant: f.Tenant, Labels: f.Labels}
	if !f.Caller.SeesAll() {
		p.Tenant = f.Caller.Tenant
	}
	queued := slices.DeleteFunc(b.jobs.selected(f), func(job *domain.Job) bool { return job.State != api.Queued })
	return api.Acted{Jobs: len(queued)}, change(ctx, p)
}

// action reports whether it did anything to a job.
type action func(context.Context, *domain.Job) (bool, error)

// actOnEach goes on if the caller leaves, since half a cancel is worse than none.
func (b *Bulk) actOnEach(ctx context.Context, jobs []*domain.Job, act action) (acted api.Acted, err error) {
	var counting sync.Mutex
	g, ctx := errgroup.WithContext(context.WithoutCancel(ctx))
	g.SetLimit(maxWrites / 2)
	// Those that wait go first, or each would start as a running one is cancelled.
	slices.SortFunc(jobs, newestFirst)
	actOn := func(job *domain.Job) error {
		did, err := act(ctx, job)
		counting.Lock()
		defer counting.Unlock()
		if why, refused := errors.AsType[*domain.Reason](err); refused {
			acted.Refused++
			acted.Reason = why.Wire()
			return nil
		}
		if did {
			acted.Jobs++
		}
		return err
	}
	for i := 0; i < len(jobs) && ctx.Err() == nil; i++ {
		g.Go(func() error {
			return fault.Contain(b.log, func() error { return actOn(jobs[i]) })
		})
	}
	err = g.Wait()
	return acted, err
}

// cancelEach cancels those of some jobs that have not ended.
func (b *Bulk) cancelEach(ctx context.Context, jobs []*domain.Job, why *domain.Reason) (api.Acted, error) {
	return b.actOnEach(ctx, jobs, func(ctx context.Context, job *domain.Job) (bool, error) {
		if job.State.Final() {
			return false, nil
		}
		job, err := b.jobs.cancel(ctx, job, why)
		return err == nil && job.State == api.Cancelled, err
	})
}

// retry submits a job again. The new one's id follows from the old one's, so there is only one.
func (b *Bulk) retry(ctx context.Context, ended *domain.Job) (bool, error) {
	if !ended.State.Final() || ended.State == api.Done {
		return false, nil
	}
	if err := b.disk.RoomFor(0); err != nil {
		return false, err
	}
	id := idFor("", ended.ID)
	if b.journal.catalog.Job(id) != nil {
		return false, nil
	}
	job, found, err := b.models.again(ctx, ended.Again(id))
	if err != nil {
		return false, err
	}
	proposal, err := b.driver.admit(job, found)
	if err == nil {
		defer b.driver.abort(proposal)
		_, err = b.journal.writeJob(ctx, proposal)
	}
	if errors.Is(err, errIDTaken) || errors.Is(err, queue.ErrConflict) { // it has been retried already
		return false, nil
	}
	return err == nil, err
}
