package test

import (
	"bytes"
	"fmt"
	"image"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/model/sample"
	"github.com/rendergate/rendergate/test/vgpu"
)

// idleRenderer is a command that does nothing but hand over a pixel.
func idleRenderer(t testing.TB) string {
	return "cp " + writeFile(t, "pixel.png", sample.PNG(image.NewGray(image.Rect(0, 0, 1, 1)))) + " {output}"
}

// repeat calls do for each number in a range, from many callers, and returns the calls a second.
func repeat(t testing.TB, callers, from, to int, do func(i int) error) float64 {
	var next atomic.Int64
	var g errgroup.Group
	start := time.Now()
	for range callers {
		g.Go(func() error {
			for i := from + int(next.Add(1)) - 1; i < to; i = from + int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, g.Wait())
	return float64(to-from) / time.Since(start).Seconds()
}

// churn sends different models, and waits for each one's end.
func (s *system) churn(from, to int) float64 {
	model := vgpu.Job{}.GLB()
	return repeat(s.t, 64, from, to, func(i int) error {
		job, err := s.Submit(s.t.Context(), bytes.NewReader(fmt.Append(slices.Clip(model), i)), options("priority=batch&wait=80s&width=1&height=1"))
		if err == nil && job.State != api.Done {
			err = fmt.Errorf("a job is %s: %+v", job.State, job.Reason)
		}
		return err
	})
}

func BenchmarkGibibyteModel(b *testing.B) {
	big := redBall()
	big.View(make([]byte, GiB-MiB))
	s := newScheduler(b)
	worker := s.addWorker(nil, "--renderer", "cpu")
	s.HTTP.Timeout = 10 * time.Minute
	s.awaitDevices(1)
	picture, err := s.Render(b.Context(), io.MultiReader(bytes.NewReader(big.GLB())), options("wait=5m&fallback=none"))
	check(b, err)
	wantRedBall(b, picture.Data, 512, 512)
	atMost(b, "scheduler-peak-MiB", float64(s.peakRSS(b)/MiB), 256)
	atMost(b, "worker-peak-MiB", float64(worker.peakRSS(b)/MiB), 256)
}

func (s *system) metric(p *process, name string) float64 {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)`).FindSubmatch(s.request("GET", p.http+"/metrics", nil).body)
	if found == nil {
		return 0
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	check(s.t, err)
	return value
}

// BenchmarkEndurance sets the last 20,000 of 100,000 jobs beside those from 40,000 to 60,000.
// Retention is shortened, so that it has long begun to work by then.
func BenchmarkEndurance(b *testing.B) {
	const step, heap = 2000, "go_memstats_next_gc_bytes"
	s := newScheduler(b)
	s.apply("retention: {max_jobs: 10000}\nstore: {grace: 30s}")
	processes := map[string]*process{"scheduler": s.process, "worker": s.addWorker(nil, "--exec", idleRenderer(b))}
	sums := map[string]*[5]float64{}
	for done := 0; done < 100_000; done += step {
		s.churn(done, done+step)
		for name, p := range processes {
			for unit, metric := range map[string]string{"-heap": heap, "-goroutines": "go_goroutines"} {
				if sums[name+unit] == nil {
					sums[name+unit] = new([5]float64)
				}
				sums[name+unit][done/20_000] += s.metric(p, metric) / (20_000 / step)
			}
		}
	}
	for name, means := range sums {
		b.Logf("%s by fifths: %.0f", name, *means)
		atMost(b, name+"-growth", means[4]/means[2], 1.2)
	}
}
