package test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/test/smalldisk"
)

// tiny is a job that the cpu renderer draws at once.
const tiny = "priority=batch&width=16&height=16&fallback=none"

// TestChaosOfAFullDisk has another program fill the disk of `rendergate up`, which
// holds its streams, its files and its worker's scratch folder. A second worker,
// on a disk of its own, is connected over the network.
func TestChaosOfAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smalldisk.New(t, 64+*chaosJobs/16)
	s := up(t, "--renderer", "cpu", "--data", disk.Dir)
	s.addWorker(nil, "--renderer", "cpu")
	s.awaitDevices(2)

	const perRound = 150
	var jobs []*api.Job
	for len(jobs) < min(*chaosJobs, 10*perRound) {
		// They are let go together, so that the disk fills while some wait, some run and some are being stored.
		s.cli(0, "hold")
		first := len(jobs)
		for range perRound {
			jobs = append(jobs, s.submit(swatch(len(jobs)), tiny))
		}
		s.cli(0, "unhold")
		done := s.awaitState(jobs[first], api.Done)

		empty, filled := disk.Fill(), time.Now()
		s.tearAWrite()
		s.wantOutage(done)
		time.Sleep(3*time.Second - time.Since(filled))
		waiting := s.cluster().Queued + s.cluster().Running
		empty()

		eventually(t, "it is ready again", func() bool { return s.request("GET", "/readyz", nil).status == 200 })
		reruns := s.auditPictures(jobs)
		t.Logf("%d jobs audited, of which %d waited for room; %d attempts were repeats", len(jobs), waiting, reruns)
	}
	s.awaitDevices(2)
	s.awaitState(s.submit(swatch(len(jobs)), "width=16&height=16"), api.Done)
	for _, verdict := range []string{"crashed", "bad_model", "cluster_fault"} {
		if text := s.request("GET", "/metrics", nil).body; bytes.Contains(text, fmt.Appendf(nil, `verdict=%q} `, verdict)) {
			t.Errorf("an attempt ended as %s", verdict)
		}
	}
}

// tearAWrite leaves the stream of records stuck. The scheduler looks at the disk before
// each write, so one of its own does that only if the disk fills in that very moment.
func (s *system) tearAWrite() {
	failures := func() int { return strings.Count(s.output(), "critical write error") }
	nc, before := s.connect(), failures()
	defer nc.Close()
	eventually(s.t, "a write has failed", func() bool {
		check(s.t, nc.Publish("rendergate.internal.record.probe", fmt.Appendf(nil, `{"format":1}%*s`, 256<<10, "")))
		return failures() > before
	})
}

// wantOutage checks what callers see while the disk is full.
func (s *system) wantOutage(done *api.Job) {
	t := s.t
	t.Helper()
	s.request("GET", "/readyz", nil).want(t, 503, "disk", "full")
	for query, model := range map[string][]byte{"width=9": redBall().GLB(), "width=9&model=" + done.Model: nil} {
		_, err := s.Submit(t.Context(), bytes.NewReader(model), options(query))
		if problem, refused := errors.AsType[*api.Problem](err); !refused || problem.Code != api.CodeStorageFull || !problem.Retryable {
			t.Errorf("a job with %s: %v", query, err)
		}
	}
	s.request("GET", done.Results[0].URL, nil).want(t, 200)
	s.request("POST", "/v1/render?width=16&height=16&model="+done.Model, nil).want(t, 200)
	eventually(t, "it has given up the lease", func() bool { return s.metric(s.process, "rendergate_leader") == 0 })
}
