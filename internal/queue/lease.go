package queue

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// LeaseTerm is how long the dispatch lease lasts unless it is renewed.
const LeaseTerm = 6 * time.Second

// Lease decides which scheduler dispatches. Two that both believe they hold it
// waste effort but break nothing, since every change is a compare-and-swap.
type Lease struct {
	kv     jetstream.KeyValue
	holder string
	health *Health
	// revision is that of our last renewal, or 0.
	revision uint64
}

const leaseKey = "dispatch"

// OpenLease returns holder's handle on the lease. The term is the bucket's TTL:
// a key's own is dropped by an update, and would then never run out.
func OpenLease(ctx context.Context, streams Streams, holder string) (*Lease, error) {
	kv, _, err := streams.openBucket(ctx, "RENDERGATE_LEASE", 1, LeaseTerm)
	return &Lease{kv: kv, holder: holder, health: streams.Health}, err
}

// Hold takes or renews the lease, and reports whether it is ours for another term.
func (l *Lease) Hold(ctx context.Context) (bool, error) {
	l.revision = 0
	entry, err := l.kv.Get(ctx, leaseKey)
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		l.revision, err = l.kv.Create(ctx, leaseKey, []byte(l.holder))
	case err == nil && string(entry.Value()) == l.holder:
		l.revision, err = l.kv.Update(ctx, leaseKey, []byte(l.holder), entry.Revision())
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		return false, nil
	}
	l.health.note(err)
	return l.revision > 0, err
}

// Release lets another scheduler take over at once.
func (l *Lease) Release(ctx context.Context) error {
	if l.revision == 0 {
		return nil
	}
	return l.kv.Delete(ctx, leaseKey, jetstream.LastRevision(l.revision))
}
