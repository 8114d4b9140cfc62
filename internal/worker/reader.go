package worker

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/gpu"
	"github.com/rendergate/rendergate/internal/proc"
)

const (
	// Process lists take a lock that every renderer on the machine needs. They are
	// spaced so that all of a worker's take one part in listSpacing of the time,
	// within these bounds.
	listSpacing             = 25
	soonestList, latestList = 50 * time.Millisecond, 2 * time.Second
	// sharesEvery is NVML's longest sample period.
	sharesEvery = time.Second
	// weighEvery spaces the look at the RAM of jobs on a GPU, which reads /proc for each of their threads.
	weighEvery = 500 * time.Millisecond
	// lostFor keeps a GPU out after Xid 79, even if NVML still answers for it.
	lostFor = time.Minute
)

// reader takes one device's measurements, and decides when the costly ones are due.
type reader struct {
	monitor gpu.Monitor
	// The last list was read from listBegan to listed, and listedUse was the memory then in use.
	listBegan, listed time.Time
	listedUse         domain.Bytes
	// listCost is about how long a list takes.
	listCost time.Duration
	// lineage has the last list's processes, so that each is looked up once.
	lineage map[int]lineage
	// ram is the last measurement's that had any.
	ram map[int]domain.Bytes

	askedShares, weighed, lostUntil time.Time
}

// measurement is one look at a device.
type measurement struct {
	gpu.Reading
	at time.Time
	// listing is nil unless the processes were read.
	listing *listing
	// ram is by child, and nil unless it was weighed. On a cpu device it is also the device's memory.
	ram map[int]domain.Bytes
}

// due returns the extras to read now. An idle card needs a list only when its memory has moved.
func (r *reader) due(now time.Time, busy bool, used domain.Bytes, devices int) gpu.Extras {
	spacing := min(max(listSpacing*time.Duration(devices)*r.listCost, soonestList), latestList)
	return gpu.Extras{
		Processes: r.listed.IsZero() || now.Sub(r.listed) >= spacing && (busy || used != r.listedUse),
		Shares:    busy && now.Sub(r.askedShares) >= max(spacing, sharesEvery),
	}
}

func (r *reader) readGPU(ctx context.Context, extras gpu.Extras) (m measurement, err error) {
	m.at = time.Now()
	if m.at.Before(r.lostUntil) {
		return m, fmt.Errorf("%w (%v)", gpu.ErrLost, gpu.FallenOffTheBus)
	}
	// Cancelling one job must not cost the device its reader.
	m.Reading, err = r.monitor.Read(context.WithoutCancel(ctx), extras)
	for _, xid := range m.Xids {
		if xid == gpu.FallenOffTheBus {
			r.lostUntil = time.Now().Add(lostFor)
			err = fmt.Errorf("%w (%v)", gpu.ErrLost, xid)
		}
	}
	if err != nil {
		return m, err
	}
	if extras.Shares {
		r.askedShares = m.at
	}
	if extras.Processes {
		r.listed = time.Now()
		r.listBegan = r.listed.Add(-m.ListsTook)
		r.listedUse = m.Used()
		r.listCost += (m.ListsTook - r.listCost) / 4 // one slow list does not put the next far off
		m.listing = &listing{
			began:    r.listBegan,
			ended:    r.listed,
			memory:   m.Processes,
			lineage:  r.trace(m.Processes),
			unlisted: m.Unlisted,
		}
	}
	return m, nil
}

// trace looks up the listed processes that are new.
func (r *reader) trace(processes map[int]domain.Bytes) map[int]lineage {
	traced := map[int]lineage{}
	for pid := range processes {
		found, known := r.lineage[pid]
		if !known {
			found = lineageOf(pid)
		}
		traced[pid] = found
	}
	r.lineage = traced
	return traced
}

func lineageOf(pid int) lineage {
	found := lineage{exists: pid == 1}
	for at := pid; at > 1; {
		parent := proc.Parent(at)
		if parent == os.Getpid() {
			return lineage{exists: true, root: at}
		}
		found.exists = found.exists || parent != 0
		at = parent
	}
	return found
}
