package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// ErrUnwritable is wrapped, with its cause, by the error of a write that was not
// even tried, because writes are known to fail.
var ErrUnwritable = errors.New("nothing can be stored")

// Health knows whether writes work.
//
// After one failed write, a stream's files take no more until the server is
// restarted, and a publisher gets no answer at all. So a write that fails puts
// every stream in doubt, and Check probes them until all pass. While one is known
// to fail, writes are refused at once. As long as none fails, nothing is probed.
//
// A nil Health never refuses.
type Health struct {
	room func() error

	mu sync.Mutex
	// probes is by stream.
	probes  map[string]func(context.Context) error
	doubted bool
	// failingSince is when the probes began to fail, or zero.
	failingSince time.Time
	trouble      error
}

// NewHealth takes a quick test of the local disk. It is asked before every write,
// so that few of them meet a full disk.
func NewHealth(room func() error) *Health {
	return &Health{room: room, probes: map[string]func(context.Context) error{}}
}

// Err returns why nothing can be stored, or nil.
func (h *Health) Err() error {
	if h == nil {
		return nil
	}
	cause := h.room()
	if cause == nil {
		h.mu.Lock()
		cause = h.trouble
		h.mu.Unlock()
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnwritable, cause)
}

// Failing reports whether the last probes failed, though perhaps not yet for long enough to refuse writes.
func (h *Health) Failing() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.failingSince.IsZero()
}

// Doubt has the next Check probe the streams.
func (h *Health) Doubt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.doubted = true
}

// Check probes the streams, if they are in doubt. A lack of room counts at once. Any
// other failure must outlast the election of a new leader. Calls must not overlap.
func (h *Health) Check(ctx context.Context, now time.Time) {
	h.mu.Lock()
	if !h.doubted {
		h.mu.Unlock()
		return
	}
	h.doubted = false
	probes := maps.Clone(h.probes)
	h.mu.Unlock()

	err := probeAll(ctx, probes)

	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.failingSince = time.Time{}
		h.trouble = nil
		return
	}
	h.doubted = true
	if h.failingSince.IsZero() {
		h.failingSince = now
	}
	if Full(err) || now.Sub(h.failingSince) >= AskTimeout {
		h.trouble = err
	}
}

func probeAll(ctx context.Context, probes map[string]func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	var g errgroup.Group
	for name, probe := range probes {
		g.Go(func() error {
			if err := probe(ctx); err != nil {
				return fmt.Errorf("the stream %s: %w", name, err)
			}
			return nil
		})
	}
	return g.Wait()
}

// watch sets a stream's probe.
func (h *Health) watch(stream string, probe func(context.Context) error) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probes[stream] = probe
}

// purgeNothing is the probe for any stream. It changes nothing, since no message
// has its subject, yet needs a quorum, and answers with the error of an earlier write.
func purgeNothing(ctx context.Context, stream jetstream.Stream) error {
	err := stream.Purge(ctx, jetstream.WithPurgeSubject(internal+"nothing"))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil // one that is no longer used may have been deleted
	}
	return err
}

// probeSize is more than most records have, so that a stream at its limit does not pass for sound.
const probeSize = 4 << 10

// writeNothing is the probe for the records, on which every job depends. It is a
// real write, so it meets the stream's limits too. A record without a job tells followers nothing.
func writeNothing(ctx context.Context, js jetstream.JetStream) error {
	empty := fmt.Appendf(nil, `{"format":1}%*s`, probeSize, "")
	_, err := js.Publish(ctx, records+"probe", empty, jetstream.WithMsgTTL(time.Second))
	return err
}

// write does a write, unless writes are known to fail.
func (h *Health) write(do func() error) error {
	if err := h.Err(); err != nil {
		return err
	}
	err := do()
	h.note(err)
	return err
}

// note takes the end of a write. Losing a race, or the caller's leaving, says nothing of the streams.
func (h *Health) note(err error) {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	raced := refused && (lostRace(refusal) || inFlight(refusal))
	if h != nil && err != nil && !raced && !errors.Is(err, context.Canceled) {
		h.Doubt()
	}
}
