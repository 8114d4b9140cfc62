package librarian

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/catalog/library"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// choresEvery lets one synced write file all the jobs of half a second.
	choresEvery = 500 * time.Millisecond
	// markDelay is how long a model outlives max_age, so that another replica's mark can still save it.
	markDelay = 2 * choresEvery
	// pollEvery makes up for a lost notice of another replica's change.
	pollEvery = time.Second
	// tidyEvery spaces the work that looks at all the graves, or asks for the log's size.
	tidyEvery = time.Minute
	// recordsAtOnce keeps a turn's changes within four times atOnce, if every job has 64 views.
	recordsAtOnce = 64
)

// Surroundings is what the chores need to know of the scheduler.
type Surroundings struct {
	// Leading says whether this replica has the lease. The others only write their marks.
	Leading func() bool
	// Upgrading says that the lease may be with a scheduler of format 1. Then they file too.
	Upgrading func() bool
	// Followed returns the revision up to which the catalog has every record.
	Followed  func() uint64
	Retention func() domain.Retention
}

// Run follows the log and does the chores, until ctx ends. It fails only on an entry from a later release.
func (l *Librarian) Run(ctx context.Context, s Surroundings) error {
	notices := make(chan struct{}, 1)
	sub, err := l.nc.Subscribe(queue.Catalogued, func(*nats.Msg) {
		select {
		case notices <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }() // it fails only if there is nothing to undo
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return l.follow(ctx, notices) })
	g.Go(func() error { return l.repeat(ctx, choresEvery, func() error { return l.Tend(ctx, time.Now(), s) }) })
	g.Go(func() error {
		t := tidier{l: l}
		return l.repeat(ctx, tidyEvery, func() error { return t.tidy(ctx, s) })
	})
	return g.Wait()
}

func (l *Librarian) follow(ctx context.Context, notices <-chan struct{}) error {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-notices:
		case <-poll.C:
		}
		if err := l.CatchUp(ctx); errors.Is(err, queue.ErrNewer) {
			return err
		} else if err != nil {
			l.log.Debug("cannot read the catalogue's log", "error", err)
		}
	}
}

// repeat logs the first of a run of failures.
func (l *Librarian) repeat(ctx context.Context, interval time.Duration, chore func() error) error {
	failing := false
	for queue.Pause(ctx, interval) == nil {
		err := chore()
		if err != nil && !failing && ctx.Err() == nil {
			l.log.Warn("cannot keep the catalogue up to date; it will be tried again", "error", err)
		}
		failing = err != nil
	}
	return nil
}

// Tend does one round of the chores. Retention comes last, so that it knows of every use.
func (l *Librarian) Tend(ctx context.Context, now time.Time, s Surroundings) error {
	defer l.library.Unmap()
	limits := s.Retention()
	if err := l.mark(ctx, now, limits.Age); err != nil || !s.Leading() && !s.Upgrading() {
		return err
	}
	if err := l.File(ctx, s.Followed()); err != nil || !s.Leading() {
		return err
	}
	err := l.commitAll(ctx, func(r *library.Reader) []library.Change {
		return r.Aged(now, now.Add(-limits.Age-markDelay), l.catalog, atOnce)
	})
	if err != nil {
		return err
	}
	return l.commitAll(ctx, func(r *library.Reader) []library.Change {
		return r.Surplus(now, domain.Bytes(limits.Bytes), l.catalog, atOnce)
	})
}

// commitAll commits in turns, until there is nothing left to change. To find that out it takes no turn.
func (l *Librarian) commitAll(ctx context.Context, next func(*library.Reader) []library.Change) error {
	for {
		due := false
		err := l.Read(func(r *library.Reader) error {
			due = len(next(r)) > 0
			return nil
		})
		if !due || err != nil {
			return err
		}
		if err := l.Commit(ctx, func(r *library.Reader) ([]library.Change, error) { return next(r), nil }); err != nil {
			return err
		}
	}
}

// File takes in what the records up to a revision have brought. The catalog must have them all.
func (l *Librarian) File(ctx context.Context, upTo uint64) error {
	next := func(r *library.Reader) ([]library.Change, error) {
		return r.File(l.catalog.Unfiled(upTo, recordsAtOnce)), nil
	}
	for len(l.catalog.Unfiled(upTo, 1)) > 0 {
		if err := l.Commit(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// Hit notes that some of the pictures that were found have been used.
func (l *Librarian) Hit(model catalog.Ref, found catalog.Found, used []domain.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for view, pictures := range found.Pictures {
		for i := range pictures {
			if p := &pictures[i]; p.Result.Blob == used[view].Blob {
				l.hits[p.Result.Blob.Key] = library.PictureOf{Model: model, Picture: p}
			}
		}
	}
}

func (l *Librarian) takeHits() []library.PictureOf {
	l.mu.Lock()
	defer l.mu.Unlock()
	hits := slices.Collect(maps.Values(l.hits))
	l.hits = map[string]library.PictureOf{}
	return hits
}

// mark keeps the hits that it could not write, for the next round.
func (l *Librarian) mark(ctx context.Context, now time.Time, maxAge time.Duration) error {
	hits := l.takeHits()
	for len(hits) > 0 {
		some := hits[:min(len(hits), atOnce)]
		err := l.Commit(ctx, func(r *library.Reader) ([]library.Change, error) { return r.Mark(now, maxAge, some), nil })
		if err != nil {
			l.putBack(hits)
			return err
		}
		hits = hits[len(some):]
	}
	return nil
}

func (l *Librarian) putBack(hits []library.PictureOf) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, hit := range hits {
		l.hits[hit.Picture.Result.Blob.Key] = hit
	}
}

// Evict takes a picture out, as when its blob turns out to be gone.
func (l *Librarian) Evict(ctx context.Context, model catalog.Ref, blob domain.Blob) error {
	err := l.Commit(ctx, func(r *library.Reader) ([]library.Change, error) {
		for p := range r.Pictures(model) {
			if p.Result.Blob == blob {
				return []library.Change{{Remove: &library.PictureOf{Model: model, Picture: p}}}, nil
			}
		}
		return nil, nil
	})
	return err
}
