package scheduler

import (
	"context"
	"time"

	"github.com/rendergate/rendergate/internal/engine"
	"github.com/rendergate/rendergate/internal/policy/access"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/scheduler/history"
	"github.com/rendergate/rendergate/internal/scheduler/librarian"
	"github.com/rendergate/rendergate/internal/scheduler/settings"
	"github.com/rendergate/rendergate/internal/scheduler/webhook"
	"github.com/rendergate/rendergate/internal/store"
)

// storage is everything that a scheduler keeps in JetStream, in files or in S3.
type storage struct {
	records   *queue.Records
	librarian *librarian.Librarian
	upgrade   *upgrade
	blobs     *store.Store
	place     *blobPlace
	guard     *store.Guard
	state     *queue.Documents
	lease     *lease
	history   *history.History
	settings  *settings.Settings
	courier   *webhook.Courier
}

// openStorage also puts the stored settings into force.
func openStorage(ctx context.Context, streams queue.Streams, books *librarian.Librarian, config Config, d *driver) (*storage, error) {
	log := streams.Log
	s := &storage{librarian: books, guard: store.NewGuard(log)}
	documents, err := queue.OpenDocuments(ctx, streams, queue.Settings)
	if err != nil {
		return nil, err
	}
	s.records, err = queue.OpenRecords(ctx, streams)
	if err != nil {
		return nil, err
	}
	s.state, err = queue.OpenDocuments(ctx, streams, queue.State)
	if err != nil {
		return nil, err
	}
	s.place, err = s.openBlobs(ctx, streams, documents, config)
	if err != nil {
		return nil, err
	}
	s.blobs = s.place.store
	s.history, err = history.Open(ctx, streams)
	if err != nil {
		return nil, err
	}
	s.lease, err = openLease(ctx, streams, config.ID)
	if err != nil {
		return nil, err
	}
	s.settings, err = settings.Load(ctx, documents, s.settingsConfig(config, d), log)
	if err != nil {
		return nil, err
	}
	s.upgrade = &upgrade{records: s.records, settings: documents, policy: s.settings.Access}
	if err := s.upgrade.begin(ctx, config.Embedded); err != nil {
		return nil, err
	}
	s.courier, err = webhook.OpenCourier(ctx, streams, s.records, s.settings.Access)
	return s, err
}

func (s *storage) settingsConfig(config Config, d *driver) settings.Config {
	return settings.Config{
		File:      config.PolicyFile,
		NeedsKeys: config.NeedsKeys,
		OnPolicy: func(p *access.Policy) {
			d.change(func(e *engine.Engine, now time.Time) { e.SetRules(now, p.Rules) })
			s.guard.Configure(p.Store)
			if config.OnPolicy != nil {
				config.OnPolicy(p)
			}
		},
		OnControls: d.setControls,
	}
}
