package scheduler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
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
func (s *Scheduler) Expire(ctx context.Context, later time.Duration) error {
	now, books := time.Now().Add(later), s.Models.librarian
	err := errors.Join(s.Jobs.journal.fileAll(ctx), books.Tend(ctx, now, s.background.surroundings()))
	s.Jobs.catalog.Expire(now, s.Settings.Access().Retention)
	return err
}

// Seal does at once what follows when no scheduler of format 1 has been heard for a while.
func (s *Scheduler) Seal(ctx context.Context) {
	s.Models.upgrade.begin(ctx, false, true)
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
		records:   s.Jobs.journal.records,
		blobs:     store.Collector{Store: s.Models.store},
		journal:   s.Jobs.journal,
		catalog:   s.Jobs.catalog,
		librarian: s.Models.librarian,
		upgrade:   s.Models.upgrade,
		lease:     s.lease,
	}
	return own.sweep(ctx, time.Hour)
}

// Location returns where workers are told that the blobs are.
func (s *Scheduler) Location() string { return s.background.loop.orders.place.location() }

// KeepBlobs keeps the blob of one of acme's models from being deleted, until release is called.
func (s *Scheduler) KeepBlobs(sha256 string) (release func()) {
	found, _ := s.Models.librarian.Find(catalog.Ref{Tenant: "acme", SHA256: sha256}, nil)
	return s.Jobs.catalog.Protect(&domain.Job{Model: domain.Model{Blob: found.Model.Blob}})
}
