package store

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
)

// loanTerm is how long a blob stays in the stream after it was last asked for. A worker
// that is at work on it renews that with each report, so this only has to outlast a silence.
const loanTerm = 30 * time.Second

// Lender puts copies of blobs in the stream, for workers that can read nothing else.
type Lender interface {
	// Lend returns once the stream has the blob, if the store has it at all.
	Lend(ctx context.Context, b domain.Blob) error
}

// loan keeps a blob in the stream.
type loan struct {
	until time.Time
	// parts is how many have been copied there.
	parts int
}

type loans struct {
	mu    sync.Mutex
	byKey map[string]loan
}

// renew starts or extends a loan, notes that at least so many parts have been copied, and returns how many have.
func (l *loans) renew(key string, parts int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	parts = max(parts, l.byKey[key].parts)
	l.byKey[key] = loan{until: time.Now().Add(loanTerm), parts: parts}
	return parts
}

func (l *loans) has(key string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, lent := l.byKey[key]
	return lent
}

func (l *loans) end(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byKey, key)
}

func (l *loans) expire(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byKey, func(_ string, lent loan) bool { return lent.until.Before(now) })
}

// KeepLent keeps a blob from leaving the stream for a while, if it is there. It does no I/O.
func (f *Files) KeepLent(key string) { f.loans.renew(key, 0) }

// Lend implements Lender.
func (f *Files) Lend(ctx context.Context, b domain.Blob) error { return lendParts(ctx, b, f.lendPart) }

func lendParts(ctx context.Context, b domain.Blob, lendPart func(context.Context, domain.Blob, int) error) error {
	return eachPart(b, messagePart, func(part int, _, _ int64) error {
		ctx, cancel := context.WithTimeout(ctx, unguarded)
		defer cancel()
		return lendPart(ctx, b, part)
	})
}

func (f *Files) lendPart(ctx context.Context, b domain.Blob, part int) error {
	f.crossing.Lock()
	defer f.crossing.Unlock()
	copied := f.loans.renew(b.Key, 0)
	if part < copied {
		return nil
	}
	data, err := f.folder.read(b, part, nil)
	if errors.Is(err, ErrNotFound) { // so it is in the stream already, or nowhere
		return nil
	}
	if err != nil {
		return err
	}
	offset, _ := span(b, part, messagePart)
	if err := f.room(int64(b.Size) - offset); err != nil {
		return err
	}
	f.noCopies = false
	if err := f.stream.Put(ctx, b, part, data); err != nil {
		return err
	}
	if part == copied {
		f.loans.renew(b.Key, part+1)
	}
	return nil
}
