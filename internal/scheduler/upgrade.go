package scheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/policy/access"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/scheduler/librarian"
	"github.com/rendergate/rendergate/internal/scheduler/traffic"
)

// earlierSilence is how long no scheduler of format 1 must have been heard. Each sends a pulse every second.
const earlierSilence = 30 * time.Second

// upgrade lets schedulers of format 1 run beside this one, while they are replaced one at a time.
//
// They read the same job records and ignore the library. But they know a stored
// model only by an upload's record, and would collect its blob without one, so we
// write those too. Once they have all gone the store is sealed, and they refuse to run on it.
type upgrade struct {
	records   *queue.Records
	librarian *librarian.Librarian
	policy    func() *access.Policy

	sealed atomic.Bool
	// heard is when one of them was last heard, or else when we started.
	heard atomic.Pointer[time.Time]
}

// begin seals at once if there can be no other scheduler.
func (u *upgrade) begin(ctx context.Context, sealed, alone bool) {
	u.sealed.Store(sealed)
	u.heard.Store(new(time.Now()))
	if alone {
		u.heard.Store(&time.Time{})
		u.sealIfDue(ctx, true)
	}
}

func (u *upgrade) hear(p *traffic.Pulse) {
	if p.Format < queue.Format {
		u.heard.Store(new(time.Now()))
	}
}

// sealIfDue takes whether we are connected, since silence means nothing otherwise. After a failure it is due again.
func (u *upgrade) sealIfDue(ctx context.Context, connected bool) {
	if !connected {
		u.heard.Store(new(time.Now()))
	}
	if u.sealed.Load() || time.Since(*u.heard.Load()) < earlierSilence {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queue.WriteTimeout)
	defer cancel()
	if u.librarian.Begin(ctx) == nil && u.records.Seal(ctx) == nil {
		u.sealed.Store(true)
	}
}

// tellEarlierRelease writes a model's record as format 1 has it, until the store is sealed.
func (u *upgrade) tellEarlierRelease(ctx context.Context, m *catalog.Model) error {
	if u.sealed.Load() || m.Source != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queue.WriteTimeout)
	defer cancel()
	up := &domain.Upload{
		Tenant:  m.Tenant,
		Model:   domain.Model{SHA256: m.SHA256, Blob: m.Blob},
		Profile: m.Profile,
		Pinned:  m.Pinned,
		Stored:  m.Used.Time(),
		Echo:    true,
	}
	for {
		there, err := u.records.WriteUpload(ctx, up, u.policy().Retention.Age)
		if !errors.Is(err, queue.ErrConflict) {
			return err
		}
		up.Revision = 0
		if there != nil {
			up.Revision = there.Revision
		}
	}
}
