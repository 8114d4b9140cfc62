package store

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/rendergate/rendergate/internal/domain"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("dial tcp blobs.internal: connection refused")

func newGuard() *Guard { return NewGuard(slog.New(slog.DiscardHandler)) }

// memory is a backend that can be made to fail or to hang.
type memory struct {
	partSize domain.Bytes
	// before runs ahead of every call, and its error is the call's. part is -1 where there is none.
	before func(ctx context.Context, part int) error

	mu    sync.Mutex
	blobs map[string]map[int][]byte
}

func newMemory(partSize domain.Bytes) *memory {
	return &memory{partSize: partSize, before: working, blobs: map[string]map[int][]byte{}}
}

func working(context.Context, int) error { return nil }

func broken(context.Context, int) error { return errBroken }

func hanging(ctx context.Context, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

func (m *memory) PartSize() domain.Bytes { return m.partSize }

func (m *memory) Put(ctx context.Context, b domain.Blob, part int, data []byte) error {
	key := b.Key
	if err := m.before(ctx, part); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.blobs[key] == nil {
		m.blobs[key] = map[int][]byte{}
	}
	m.blobs[key][part] = slices.Clone(data)
	return nil
}

func (m *memory) Get(ctx context.Context, b domain.Blob, part int, _ []byte) ([]byte, error) {
	if err := m.before(ctx, part); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	data, there := m.blobs[b.Key][part]
	if !there {
		return nil, ErrNotFound
	}
	return data, nil
}

func (m *memory) Keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := m.before(ctx, -1); err != nil {
			yield("", err)
			return
		}
		m.mu.Lock()
		keys := slices.Collect(maps.Keys(m.blobs))
		m.mu.Unlock()
		for _, key := range keys {
			if !yield(key, nil) {
				return
			}
		}
	}
}

func (m *memory) Delete(ctx context.Context, key string) error {
	if err := m.before(ctx, 0); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.blobs, key)
	return nil
}
