package worker

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/render"
)

// draw runs the renderer on a model that put writes, and hands the pictures to
// keep. The scratch folder is gone when it returns.
func (a *attempt) draw(ctx context.Context, views []domain.Picture, put func(path string) error, keep func(*render.Job) error) (
	result render.Result, err error,
) {
	shop := a.device.shop
	dir, err := os.MkdirTemp(shop.scratch.dir, "job-")
	if err != nil {
		return result, shop.scratch.explain(err)
	}
	defer func() {
		err = shop.scratch.explain(err)
		if err := os.RemoveAll(dir); err != nil {
			shop.log.Warn("cannot remove scratch files", "error", err)
		}
	}()
	job := &render.Job{Dir: dir, Views: views, Priority: a.Priority}

	starting, cancel := withJobTimeout(ctx, shop.config.JobTimeout)
	defer cancel()
	if err := a.borrowRenderer(starting); err != nil {
		return result, err
	}
	if err := timed(&a.fetch, func() error { return put(job.Input()) }); err != nil {
		return result, err
	}

	drawing, cancel := withJobTimeout(ctx, shop.config.JobTimeout)
	defer cancel()
	a.beginDrawing(job)
	began := time.Now()
	result, err = a.render(drawing, job)
	a.endDrawing(result.Allocated, err != nil)
	if err != nil {
		return result, &drawError{err: err, began: began}
	}
	return result, timed(&a.store, func() error { return keep(job) })
}

func timed(total *time.Duration, do func() error) error {
	defer func(start time.Time) { *total += time.Since(start) }(time.Now())
	return do()
}

func withJobTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, domain.Because(api.CodeRenderTimeout, "the render took longer than the limit of %v", limit))
}

// borrowRenderer makes sure that the attempt has a usable renderer.
func (a *attempt) borrowRenderer(ctx context.Context) error {
	d := a.device
	d.mu.Lock()
	if a.renderer == nil {
		a.renderer = d.pool.take(a.Priority)
	}
	warm := a.renderer != nil && d.pool.current(a.renderer)
	d.mu.Unlock()
	if warm && !a.renderer.Exited() { // the rest was checked when it was returned
		return nil
	}
	a.returnRenderer()

	p, err := render.Start(d.spec, a.Priority, d.shop.config.ExecEnv)
	if err != nil {
		return err
	}
	d.shop.metrics.starts.Inc()
	d.mu.Lock()
	a.renderer = &renderer{Process: p, era: d.pool.resets.count}
	d.pool.add(a.renderer)
	d.mu.Unlock()
	if d.onGPU() && !d.runsCommands() {
		return a.introduce(ctx)
	}
	return nil
}

// returnRenderer gives the attempt's renderer, if it has one, back to the pool, or stops it.
func (a *attempt) returnRenderer() {
	d, r := a.device, a.renderer
	if r == nil {
		return
	}
	defer d.shop.machine.weigh(a, 0)
	reusable := r.Reusable()
	d.mu.Lock()
	if reusable && d.pool.current(r) {
		d.pool.put(r)
		a.renderer = nil
		d.mu.Unlock()
		return
	}
	d.mu.Unlock()
	d.stop(r) // until then its memory is the attempt's
	d.mu.Lock()
	a.renderer = nil
	d.mu.Unlock()
}

// introduce enters a new warm renderer in the census. Unless the lists are known to
// have our own pids, it takes its context alone between two of them, so that the
// one new process is known to be its.
func (a *attempt) introduce(ctx context.Context) error {
	d := a.device
	enter := func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		a.renderer.user = d.status.census.enter(time.Now(), a.renderer.PID())
	}
	d.mu.Lock()
	needless := d.status.census.traced || d.status.Lacks(domain.GaugeProcesses)
	d.mu.Unlock()
	if needless {
		enter()
		return nil
	}
	d.introducing.Lock()
	defer d.introducing.Unlock()
	_ = d.list(ctx) // a failure shows in the device's age
	enter()
	_, err := a.render(ctx, nil)
	_ = d.list(ctx)
	return err
}

// render calls the renderer. If that finds its context lost, so are those of the idle ones.
func (a *attempt) render(ctx context.Context, job *render.Job) (render.Result, error) {
	d, r := a.device, a.renderer
	result, err := r.Render(ctx, job)
	d.mu.Lock()
	if r.Lost() {
		d.pool.resets.notice(r.era)
	} else if err == nil && job != nil {
		d.pool.resets.drew(r.era)
	}
	d.mu.Unlock()
	if r.Lost() {
		d.stopIdle(0)
	}
	return result, err
}

// beginDrawing has each run of a command entered in the census as a user of its
// own, since each is a new process that takes its memory from nothing.
func (a *attempt) beginDrawing(job *render.Job) {
	d, r := a.device, a.renderer
	d.mu.Lock()
	defer d.mu.Unlock()
	a.drawing = true
	if !d.onGPU() || !d.runsCommands() {
		return
	}
	c := &command{views: job.Views}
	a.command = cmp.Or(a.command, c) // a probe may follow the job
	enterRun := func() {
		r.user = d.status.census.enter(time.Now(), r.PID())
		c.add(r.user)
	}
	enterRun()
	job.BetweenRuns = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		r.leaveCensus()
		enterRun()
	}
}

func (a *attempt) endDrawing(allocated domain.Bytes, failed bool) {
	d, r := a.device, a.renderer
	d.mu.Lock()
	defer d.mu.Unlock()
	a.drawing = false
	if d.onGPU() && d.runsCommands() {
		r.leaveCensus()
	}
	if failed {
		r.miscounted = true
	} else {
		d.pool.count(r, allocated, !d.status.Lacks(domain.GaugeProcesses))
	}
}
