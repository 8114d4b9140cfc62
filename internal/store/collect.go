package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// mostSuspects keeps a Collector at about 6 MiB. More unwanted blobs than that take more sweeps.
	mostSuspects = 200_000
	// restFactor is how much longer a sweep rests than it works, so that it takes a fifth of one core.
	restFactor = 4
	// listingCost and deletingCost are about the CPU time that one file takes. They are not
	// timed, since the time that is spent waiting for a distant store needs no rest.
	listingCost, deletingCost = time.Microsecond, 100 * time.Microsecond
	// listingPatience is how long the next key may take. A server sorts all of a stream's subjects for each page.
	listingPatience = time.Minute
)

// Collector deletes what no job refers to. A blob is stored before the record
// that names it, possibly by another process, so it goes only once it is older
// than a grace period and was unwanted in the previous sweep as well.
type Collector struct {
	Store *Store

	// suspects has the number of the sweep in which each was found unwanted.
	suspects map[ulid.ULID]uint32
	sweeps   uint32
	pace     pacer
}

// Sweep returns the number of blobs that it deleted. It rests as it goes, so a million blobs take some seconds.
func (c *Collector) Sweep(ctx context.Context, grace time.Duration, wanted func(key string) bool) (deleted int, err error) {
	if len(c.suspects) == 0 {
		c.suspects = map[ulid.ULID]uint32{} // an emptied map keeps its memory
	}
	c.sweeps++
	listing, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(listingPatience, func() { cancel(context.DeadlineExceeded) })
	defer watchdog.Stop()
	for key, err := range c.Store.backend().Keys(listing) {
		if err != nil {
			return deleted, fmt.Errorf("listing the blobs: %w", cmp.Or(context.Cause(listing), err))
		}
		watchdog.Stop()
		began := time.Now()
		id, due := c.examine(key, began.Add(-grace), wanted)
		work := listingCost + time.Since(began)
		if due {
			if err := c.Store.Delete(ctx, key); err != nil {
				return deleted, err
			}
			delete(c.suspects, id)
			deleted++
			work += deletingCost
		}
		if err := c.pace.rest(ctx, restFactor*work); err != nil {
			return deleted, err
		}
		watchdog.Reset(listingPatience)
	}
	maps.DeleteFunc(c.suspects, func(_ ulid.ULID, sweep uint32) bool { return sweep != c.sweeps }) // they went by other means
	return deleted, nil
}

// examine notes whether a blob is wanted, and reports whether it is due to be deleted.
func (c *Collector) examine(key string, namedBefore time.Time, wanted func(key string) bool) (id ulid.ULID, due bool) {
	id, err := ulid.ParseStrict(key)
	if err != nil || !id.Timestamp().Before(namedBefore) { // it is not ours, or young
		return id, false
	}
	if wanted(key) {
		delete(c.suspects, id)
		return id, false
	}
	since, suspected := c.suspects[id]
	if !suspected && len(c.suspects) < mostSuspects {
		c.suspects[id] = c.sweeps
	}
	return id, suspected && since != c.sweeps
}

// shortestRest makes waking up a small part of the work.
const shortestRest = 20 * time.Millisecond

// pacer slows background work down.
type pacer struct{ owed time.Duration }

// rest adds to the rest that is owed, and takes it once it is long enough.
func (p *pacer) rest(ctx context.Context, d time.Duration) error {
	p.owed += d
	if p.owed < shortestRest {
		return nil
	}
	owed := p.owed
	p.owed = 0
	return queue.Pause(ctx, owed)
}
