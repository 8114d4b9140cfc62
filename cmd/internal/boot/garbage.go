package boot

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// Go lets garbage grow to the size of the live heap, which doubles what each queued
// job costs. So a large heap is allowed less, for more frequent collections. A small one
// is allowed more, since under load it would be collected a hundred times a second.
const (
	// spareGarbage is what a heap may have, within the bounds below: the garbage of some dozens of jobs.
	spareGarbage = 16 * domain.MiB
	// leastGCPercent keeps a queued job, of about 2 KiB, under 3 KiB of RSS. mostGCPercent is what a heap of 4 MiB gets.
	leastGCPercent, mostGCPercent = 25, 400
	// gcPercentStep keeps changes rare, since each stops the world.
	gcPercentStep = 5
	// paceEvery is short beside the time in which a backlog doubles.
	paceEvery = time.Second
)

func gcPercent(live domain.Bytes) int {
	percent := int(100 * spareGarbage / max(live, 1))
	return min(max(percent-percent%gcPercentStep, leastGCPercent), mostGCPercent)
}

// paceGarbage fits the collector to the heap until ctx ends, unless GOGC is set.
func paceGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 0
	for queue.Pause(ctx, paceEvery) == nil {
		metrics.Read(live)
		if next := gcPercent(domain.Bytes(live[0].Value.Uint64())); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}
