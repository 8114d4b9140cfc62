package scheduler

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rendergate/rendergate/internal/queue"
)

// renewEvery lets three renewals fail before the lease runs out.
const renewEvery = queue.LeaseTerm / 4

// lease competes for the right to dispatch. It takes no lock, so a busy engine cannot cost us the lease.
type lease struct {
	stored *queue.Lease
	// health must allow it: the lease's own stream may go on while the others are stuck.
	health *queue.Health
	log    *slog.Logger
	// wake asks for a renewal now.
	wake chan struct{}
	// until is when it runs out, or nil if it is another's.
	until atomic.Pointer[time.Time]
}

func openLease(ctx context.Context, streams queue.Streams, id string) (*lease, error) {
	stored, err := queue.OpenLease(ctx, streams, id)
	return &lease{stored: stored, health: streams.Health, log: streams.Log, wake: make(chan struct{}, 1)}, err
}

func (l *lease) ours() bool {
	until := l.until.Load()
	return until != nil && time.Now().Before(*until)
}

// keep renews the lease, or tries to take it, until ctx ends.
func (l *lease) keep(ctx context.Context) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.wake:
		}
		l.renew(ctx)
	}
}

// reconsider has keep act at once on a change of health.
func (l *lease) reconsider() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lease) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	if l.health.Err() != nil {
		l.giveUp(ctx)
		return
	}
	asked, was := time.Now(), l.ours()
	ours, err := l.stored.Hold(ctx)
	if err != nil {
		l.log.Debug("cannot reach the dispatch lease", "error", err)
		return // what is left of the term still stands
	}
	if ours {
		l.until.Store(new(asked.Add(queue.LeaseTerm)))
	} else {
		l.until.Store(nil)
	}
	if ours != was {
		l.log.Info("the dispatch lease changed hands", "ours", ours)
	}
}

// giveUp leaves the dispatching to a scheduler that can write.
func (l *lease) giveUp(ctx context.Context) {
	if !l.ours() {
		return
	}
	l.until.Store(nil)
	l.log.Info("the dispatch lease changed hands", "ours", false)
	_ = l.stored.Release(ctx) // or else it runs out
}

// release lets another scheduler take over at once. keep must have returned.
func (l *lease) release(ctx context.Context) {
	if l.ours() {
		l.renew(ctx) // the shutdown may have cut the last one short, and only a renewal tells what to delete
	}
	_ = l.stored.Release(ctx) // or else it runs out
}
