package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/store"
)

const (
	// placeKey is the setting that says where a deployment's blobs are, in the words of domain.Orders.Store.
	placeKey = "store"
	// placeEvery is how soon a scheduler hears that the blobs have gone to files. Their move begins later than that.
	placeEvery = time.Second
)

// blobPlace is where this deployment's models and pictures are, and this scheduler's part in keeping them.
type blobPlace struct {
	store     *store.Store
	nc        *nats.Conn
	documents *queue.Documents
	log       *slog.Logger
	// inS3 is the folder, or empty.
	inS3 string
	// files is nil unless they are on this scheduler's disk.
	files *store.Files

	// served is nil unless they are on another's.
	served atomic.Pointer[store.Served]
}

// openBlobs refuses to look for the blobs elsewhere than where they are.
func (s *storage) openBlobs(ctx context.Context, streams queue.Streams, documents *queue.Documents, config Config) (*blobPlace, error) {
	p := &blobPlace{nc: streams.Conn(), documents: documents, log: streams.Log, inS3: config.Store}
	var backend store.Backend
	var err error
	switch {
	case config.Store != "":
		backend, err = store.CreateOnS3(ctx, config.Store)
	case config.Embedded:
		disk := config.Intake.Disk
		p.files, err = store.OpenFiles(ctx, streams, filepath.Join(disk.Dir, "blobs"), disk.RoomFor)
		backend = p.files
	default:
		backend, err = store.CreateOnJetStream(ctx, streams)
	}
	if err != nil {
		return nil, err
	}
	p.store = store.New(backend, s.guard)
	at, err := queue.Update(ctx, documents, placeKey, func(at *string) (bool, error) { return s.settlePlace(ctx, at, p.location()) })
	if err != nil {
		return nil, err
	}
	return p, p.attachIfInFiles(at)
}

// settlePlace changes the recorded place to the one that this scheduler's flags ask for, if it may.
func (s *storage) settlePlace(ctx context.Context, at *string, asked string) (changed bool, err error) {
	was := *at
	if was == asked || was == domain.StoreInFiles && asked == "" { // then we have joined another's embedded server
		return false, nil
	}
	*at = asked
	if was == "" && asked == domain.StoreInFiles { // which falls back on the stream
		return true, nil
	}
	empty, err := s.records.Empty(ctx)
	if err != nil || empty && s.librarian.Empty() {
		return true, err
	}
	if was == domain.StoreInFiles {
		was = "the --data of the embedded NATS server"
	}
	return false, fmt.Errorf("--store: the stored jobs and models have their files in %s; it can change only once none are left",
		cmp.Or(was, "JetStream"))
}

// attachIfInFiles goes over from the stream to another scheduler's files, if that is the recorded place.
func (p *blobPlace) attachIfInFiles(recorded string) error {
	if recorded != domain.StoreInFiles || p.location() != "" {
		return nil
	}
	served, err := store.OnServed(p.nc)
	if err != nil {
		return err
	}
	p.store.Use(served)
	p.served.Store(served)
	return nil
}

// location is what workers are told.
func (p *blobPlace) location() string {
	if p.lender() != nil {
		return domain.StoreInFiles
	}
	return p.inS3
}

// lender is nil unless the blobs are in files.
func (p *blobPlace) lender() store.Lender {
	if p.files != nil {
		return p.files
	}
	if served := p.served.Load(); served != nil {
		return served
	}
	return nil
}

// start begins this scheduler's part, which lasts until stop is called. Files are served at once. Blobs
// move only once the jobs are known, since those say which models older workers are fetching.
func (p *blobPlace) start(jobsKnown <-chan struct{}) (stop func(), err error) {
	keep, stopServing := p.awaitFiles, func() {}
	if p.files != nil {
		keep = p.files.KeepMoving
		stopServing, err = p.files.Serve()
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() {
		select {
		case <-jobsKnown:
			keep(ctx)
		case <-ctx.Done():
		}
	})
	return func() {
		cancel()
		stopServing()
		keeping.Wait()
	}, nil
}

// awaitFiles is for a scheduler that was upgraded before the one whose embedded server it uses. Such a server is in no cluster.
func (p *blobPlace) awaitFiles(ctx context.Context) {
	for p.location() == "" && p.nc.ConnectedClusterName() == "" && queue.Pause(ctx, placeEvery) == nil {
		at, err := queue.Update(ctx, p.documents, placeKey, func(*string) (bool, error) { return false, nil })
		if err == nil {
			err = p.attachIfInFiles(at)
		}
		if err != nil {
			p.log.Debug("cannot see where the models and pictures are", "error", err)
		}
	}
}
