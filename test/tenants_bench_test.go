package test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/test/vgpu"
)

const smallBacklog, largeBacklog = 2000, 20_000

// newBacklog returns a scheduler whose queue is deep enough for any of these benchmarks.
func newBacklog(b *testing.B) *system {
	s := newScheduler(b)
	s.apply("batch: {max_wait: 24h}")
	return s
}

// enqueue sends different tiny models as one labelled run, and waits for none.
func (s *system) enqueue(from, to int) {
	model := vgpu.Job{}.GLB()
	repeat(s.t, 16, from, to, func(i int) error {
		body := bytes.NewReader(fmt.Append(slices.Clip(model), i))
		_, err := s.Submit(s.t.Context(), body, options("priority=batch&label=run:backlog&width=1&height=1"))
		return err
	})
}

// idleCalls makes each of the calls of a tenant that has no jobs.
func (s *system) idleCalls() {
	for _, call := range [][2]string{
		{"GET", "/v1/jobs"},
		{"POST", "/v1/bulk/pause?label=run:backlog"},
		{"POST", "/v1/bulk/resume?label=run:backlog"},
		{"GET", "/v1/models"},
		{"GET", "/v1/clusters"},
	} {
		s.request(call[0], call[1], nil, api.HeaderTenant, "idle").want(s.t, 200)
	}
}

// jobRate returns the jobs a second that leave the queue while do is called over and over.
func (s *system) jobRate(do func()) float64 {
	queued, start := s.cluster().Queued, time.Now()
	for time.Since(start) < 5*time.Second {
		do()
	}
	return float64(queued-s.cluster().Queued) / time.Since(start).Seconds()
}

func BenchmarkIdleTenant(b *testing.B) {
	const rounds, cpu = 500, "process_cpu_seconds_total"
	s := newBacklog(b)
	cost := func() float64 {
		before := s.metric(s.process, cpu)
		for range rounds {
			s.idleCalls()
		}
		return (s.metric(s.process, cpu) - before) / rounds
	}
	s.enqueue(0, smallBacklog)
	small := cost()
	s.enqueue(smallBacklog, largeBacklog)
	large := cost()
	b.Logf("five calls take %.2f ms of CPU beside %d queued jobs, and %.2f ms beside %d", small*1000, smallBacklog, large*1000, largeBacklog)
	atMost(b, "of-small-backlog", large/small, 2)

	s.addWorker(nil, "--exec", idleRenderer(b))
	eventually(b, "the worker is up to speed", func() bool { return s.cluster().Queued < largeBacklog-300 })
	rest := func() { time.Sleep(10 * time.Millisecond) }
	b.ReportMetric(s.jobRate(rest), "jobs/s-undisturbed")
	b.ReportMetric(s.jobRate(s.idleCalls), "jobs/s-during-calls")
}

// memory returns the scheduler's live heap and the most RSS that it has, over some collections of its garbage.
func (s *system) memory() (live, rss float64) {
	const collections = "go_gc_duration_seconds_count"
	time.Sleep(15 * time.Second) // NATS lets go of the blocks that it has written after ten
	for enough := s.metric(s.process, collections) + 3; s.metric(s.process, collections) < enough; {
		rss = max(rss, s.metric(s.process, "process_resident_memory_bytes"))
	}
	goal, percent := s.metric(s.process, "go_memstats_next_gc_bytes"), s.metric(s.process, "go_gc_gogc_percent")
	return goal / (1 + percent/100), rss
}

func BenchmarkQueuedJob(b *testing.B) {
	const from, to = smallBacklog, largeBacklog
	s := newBacklog(b)
	s.enqueue(0, from)
	liveBefore, rssBefore := s.memory()
	s.enqueue(from, to)
	live, rss := s.memory()
	b.Logf("%d queued jobs take a heap of %.0f MiB and an RSS of %.0f MiB", to, live/float64(MiB), rss/float64(MiB))
	atMost(b, "heap-KiB/job", (live-liveBefore)/(to-from)/1024, 3)
	atMost(b, "rss-KiB/job", (rss-rssBefore)/(to-from)/1024, 3)
}
