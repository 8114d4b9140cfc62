package scheduler

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rendergate/rendergate/internal/store"
)

// LockEngine stalls the engine until unlock is first called.
func (s *Scheduler) LockEngine() (unlock func()) {
	d := s.Fleet.driver
	d.mu.Lock()
	return sync.OnceFunc(d.mu.Unlock)
}

// LeaseEnds returns when the lease runs out, or the zero time if it is another's.
func (s *Scheduler) LeaseEnds() time.Time {
	return *cmp.Or(s.lease.until.Load(), &time.Time{})
}

// Expire applies retention as if it were later.
func (s *Scheduler) Expire(later time.Duration) {
	s.Jobs.catalog.Expire(time.Now().Add(later), s.Settings.Access().Retention)
}

// SavePeaks does at once what is otherwise done every few seconds.
func (s *Scheduler) SavePeaks(ctx context.Context) error {
	return s.background.chronicler.savePeaks(ctx)
}

// AnnounceAdvice does too.
func (s *Scheduler) AnnounceAdvice(ctx context.Context) error {
	return s.Advisor.Announce(ctx, s.background.chronicler.sendAdvice)
}

// Sweep has the collector sweep at once, with a grace that spares every blob.
func (s *Scheduler) Sweep(ctx context.Context) error {
	own := collector{
		records: s.Jobs.journal.records,
		blobs:   store.Collector{Store: s.Models.store},
		journal: s.Jobs.journal,
		catalog: s.Jobs.catalog,
		lease:   s.lease,
	}
	return own.sweep(ctx, time.Hour)
}

// Location returns where workers are told that the blobs are.
func (s *Scheduler) Location() string { return s.background.loop.orders.place.location() }
