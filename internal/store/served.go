package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/rendergate/rendergate/internal/domain"
)

// turnsEach is how many large parts one process moves at once. One that hangs so leaves three quarters of the turns to others.
const turnsEach = largeAtOnce / 4

// Served is another process's Files, reached over NATS.
type Served struct {
	nc    *nats.Conn
	turns *semaphore.Weighted
}

// OnServed returns the backend. It lasts as long as nc, but has a connection of its own.
func OnServed(nc *nats.Conn) (*Served, error) {
	own, err := connectBeside(nc)
	return &Served{nc: own, turns: semaphore.NewWeighted(turnsEach)}, err
}

// call sends a request, with the bytes of a put, and returns the answer.
func (s *Served) call(ctx context.Context, r request, data []byte) (*nats.Msg, error) {
	if err := checkKey(r.blob.Key); err != nil {
		return nil, err
	}
	if !r.large() {
		return s.send(ctx, r, data)
	}
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turns.Release(1)
	m, err := s.send(ctx, r, nil)
	switch {
	case err != nil || m.Reply == "":
		return m, err
	case r.verb == verbPut:
		return exchange(ctx, s.nc, m.Reply, data)
	default:
		_ = s.nc.Publish(m.Reply, nil) // or else the turn runs out
		return m, nil
	}
}

func (s *Served) send(ctx context.Context, r request, data []byte) (*nats.Msg, error) {
	r.patience = unguarded
	if deadline, bounded := ctx.Deadline(); bounded {
		r.patience = max(time.Until(deadline), 0)
	}
	m, err := exchange(ctx, s.nc, r.subject(), data)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, fmt.Errorf("the scheduler with the embedded NATS server keeps the files, and is not running: %w", err)
	}
	return m, err
}

// PartSize implements Backend.
func (*Served) PartSize() domain.Bytes { return messagePart }

// Put implements Backend.
func (s *Served) Put(ctx context.Context, b domain.Blob, part int, data []byte) error {
	_, err := s.call(ctx, request{verb: verbPut, blob: b, part: part}, data)
	return err
}

// Get implements Backend.
func (s *Served) Get(ctx context.Context, b domain.Blob, part int, _ []byte) ([]byte, error) {
	m, err := s.call(ctx, request{verb: verbGet, blob: b, part: part}, nil)
	if err != nil {
		return nil, err
	}
	return m.Data, nil
}

// Keys implements Backend.
func (s *Served) Keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		page, err := s.send(ctx, request{verb: verbKeys, blob: domain.Blob{Key: "all"}}, nil)
		for err == nil {
			for key := range strings.FieldsSeq(string(page.Data)) {
				if !yield(key, nil) {
					return
				}
			}
			if page.Reply == "" {
				return
			}
			page, err = exchange(ctx, s.nc, page.Reply, nil)
		}
		yield("", err)
	}
}

// Delete implements Backend.
func (s *Served) Delete(ctx context.Context, key string) error {
	_, err := s.call(ctx, request{verb: verbDelete, blob: domain.Blob{Key: key}}, nil)
	return err
}

// Lend implements Lender.
func (s *Served) Lend(ctx context.Context, b domain.Blob) error {
	return lendParts(ctx, b, func(ctx context.Context, b domain.Blob, part int) error {
		_, err := s.call(ctx, request{verb: verbLend, blob: b, part: part}, nil)
		return err
	})
}
