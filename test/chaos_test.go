package test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"image/color"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/client"
	"github.com/rendergate/rendergate/internal/model/sample"
	"github.com/rendergate/rendergate/internal/model/scene"
)

var (
	chaosJobs = flag.Int("chaos.jobs", 150, "jobs to audit; from 1000 on, every fault is dealt to every kind of process")
	chaosSeed = flag.Uint64("chaos.seed", 1, "seed of the order of the faults")
)

// colourOf gives each job a picture of its own.
func colourOf(i int) color.NRGBA {
	return color.NRGBA{R: uint8(i % 32 * 8), G: uint8(i / 32 % 32 * 8), B: uint8(i / 1024 % 32 * 8), A: 255}
}

func swatch(i int) []byte {
	c, linear := colourOf(i), func(v uint8) float64 { return float64(scene.ToLinear[v]) }
	material := sample.Material(linear(c.R), linear(c.G), linear(c.B), 0, 1)
	material["extensions"] = sample.Object{"KHR_materials_unlit": sample.Object{}}
	var b sample.Builder
	b.Show(sample.Sphere(4), material)
	return b.GLB()
}

func (f *fleet) stream(name string) (info *jetstream.StreamInfo) {
	eventually(f.t, name+" has a leader", func() bool {
		nc, err := nats.Connect(strings.Join(f.clients, ","))
		if err != nil {
			return false
		}
		defer nc.Close()
		js, _ := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Second))
		stream, err := js.Stream(context.Background(), name)
		if err == nil {
			info = stream.CachedInfo()
		}
		behind := func(p *jetstream.PeerInfo) bool { return !p.Current }
		return err == nil && info.Cluster.Leader != "" && !slices.ContainsFunc(info.Cluster.Replicas, behind)
	})
	return info
}

// strike deals one fault, and undoes it after a while.
func (f *fleet) strike(fault, kind string, pick int, length time.Duration) {
	leader := int(f.stream("RENDERGATE_JOBS").Cluster.Leader[1] - '0')
	m := map[string]func() *member{
		"stream leader":   func() *member { return f.servers[leader] },
		"stream follower": func() *member { return f.servers[(leader+1+pick%2)%3] },
		"lease holder":    func() *member { return f.schedulers[f.leader()] },
		"other scheduler": func() *member { return f.schedulers[1-f.leader()] },
		"worker":          func() *member { return f.workers[pick%3] },
	}[kind]()
	f.t.Logf("%s: %s the %s for %v", time.Now().Format(time.TimeOnly), fault, kind, length)
	switch fault {
	case "kill":
		m.stop(syscall.SIGKILL)
		time.Sleep(length)
		m.process = m.again(f.t)
	case "pause":
		check(f.t, m.cmd.Process.Signal(syscall.SIGSTOP))
		time.Sleep(length)
		check(f.t, m.cmd.Process.Signal(syscall.SIGCONT))
	case "cut off":
		defer cut(m.links...)()
		time.Sleep(length)
	}
}

// insist submits a job to one replica after the other, until one accepts it.
func (f *fleet) insist(ctx context.Context, i int) (*api.Job, error) {
	for try := i; ; try++ {
		soon, cancel := context.WithTimeout(ctx, 5*time.Second)
		asked := options(tiny)
		job, err := f.doors[try%2].SubmitOnce(soon, fmt.Sprint(i), bytes.NewReader(swatch(i)), asked)
		cancel()
		if problem, refused := errors.AsType[*api.Problem](err); err == nil || ctx.Err() != nil || refused && !problem.Retryable {
			return job, err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func TestChaos(t *testing.T) {
	type blow struct{ fault, kind string }
	blows, random := []blow{{"kill", "stream leader"}, {"pause", "lease holder"}, {"cut off", "worker"}}, seeded(*chaosSeed)
	if *chaosJobs >= 1000 {
		blows = nil
		for _, kind := range []string{"stream leader", "stream follower", "lease holder", "other scheduler", "worker"} {
			blows = append(blows, blow{"kill", kind}, blow{"pause", kind}, blow{"cut off", kind})
		}
	}
	random.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	f := newFleet(t)
	for range 3 {
		f.addWorker("--renderer", "cpu")
	}
	f.doors[0].awaitDevices(3)

	// Each job's final state is announced by whoever stored it.
	var endings sync.Map
	listener := connect(t, strings.Join(f.clients, ","), nats.MaxReconnects(-1), nats.PingInterval(time.Second))
	_, err := listener.Subscribe("rendergate.events.>", func(m *nats.Msg) {
		if job := decode[api.Job](t, m.Data); job.State.Final() {
			if before, again := endings.LoadOrStore(job.ID, job.FinishedAt); again && !job.FinishedAt.Equal(before.(time.Time)) {
				t.Errorf("job %s ended twice", job.ID)
			}
		}
	})
	check(t, err)

	jobs, next := make([]*api.Job, *chaosJobs), atomic.Int64{}
	var load errgroup.Group
	for round, b := range blows {
		length := time.Duration(8+random.IntN(6)) * time.Second
		until := len(jobs) * (round + 1) / len(blows)
		every := (length + 2*time.Second) / time.Duration(until-int(next.Load()))
		var sending sync.WaitGroup
		sending.Go(func() {
			for ; int(next.Load()) < until; time.Sleep(every) {
				i := int(next.Add(1) - 1)
				load.Go(func() (err error) { jobs[i], err = f.insist(t.Context(), i); return err })
			}
		})
		time.Sleep(time.Second)
		f.strike(b.fault, b.kind, random.IntN(6), length)
		sending.Wait()
	}
	check(t, load.Wait())
	f.audit(jobs)
	endings.Range(func(id, at any) bool {
		if job, err := f.doors[0].Job(t.Context(), id.(string)); err != nil || !job.FinishedAt.Equal(at.(time.Time)) {
			t.Errorf("job %s was announced as ended at %v, and is now %+v, %v", id, at, job, err)
		}
		return true
	})
	f.auditBlobs(len(jobs))
}

func (f *fleet) audit(jobs []*api.Job) {
	t, reruns := f.t, 0
	for _, s := range f.doors {
		s.Retries = 20
		reruns += s.auditPictures(jobs)
		eventually(t, "nothing is reserved or waiting", func() bool {
			c := s.cluster()
			reserved := slices.ContainsFunc(c.Devices, func(d api.Device) bool { return d.ReservedBytes > 0 })
			return len(c.Devices) == 3 && c.Queued+c.Running == 0 && c.Bucket.LevelMS == 0 && !reserved
		})
	}
	t.Logf("%d jobs audited on both replicas; %d attempts were repeats", len(jobs), reruns/2)
}

// auditPictures wants each job done, with its own picture, and no other job. It returns how many attempts were repeats.
func (s *system) auditPictures(jobs []*api.Job) (reruns int) {
	t := s.t
	for i, job := range jobs {
		done := s.awaitState(job, api.Done)
		picture, err := s.Result(t.Context(), job.ID)
		check(t, err)
		got, want := color.NRGBAModel.Convert(decodePNG(t, picture.Data, 16, 16).At(8, 8)).(color.NRGBA), colourOf(i)
		near := func(a, b uint8) bool { return max(a, b)-min(a, b) < 3 }
		if !near(got.R, want.R) || !near(got.G, want.G) || !near(got.B, want.B) {
			t.Errorf("job %d is %v, want %v", i, got, want)
		}
		reruns += done.Attempts - 1
	}
	listed := 0
	for _, err := range s.Jobs(t.Context(), nil) {
		check(t, err)
		listed++
	}
	if listed != len(jobs) {
		t.Errorf("%d jobs were accepted, and there are %d", len(jobs), listed)
	}
	return reruns
}

// auditBlobs wants one model and one picture for each job, and then nothing once the jobs are past retention.
func (f *fleet) auditBlobs(jobs int) {
	_, err := f.doors[0].ApplyPolicy(f.t.Context(), []byte("store: {grace: 1s}"), client.Latest)
	check(f.t, err)
	eventually(f.t, "the orphans are collected", func() bool { return f.stream("RENDERGATE_BLOBS").State.Msgs == uint64(2*jobs) })
	f.doors[0].apply("store: {grace: 1s}\nretention: {max_age: 1s}")
	for left := uint64(2 * jobs); left > 0; {
		eventually(f.t, "more blobs go", func() bool { return f.stream("RENDERGATE_BLOBS").State.Msgs < left })
		left = f.stream("RENDERGATE_BLOBS").State.Msgs
	}
	eventually(f.t, "only the seal is left of the records", func() bool { return f.stream("RENDERGATE_JOBS").State.Msgs == 1 })
}

// BenchmarkFailover times a job from the loss of the lease holder to its end.
func BenchmarkFailover(b *testing.B) {
	f := newFleet(b)
	f.addWorker("--renderer", "cpu")
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		holder := f.leader()
		other, m := f.doors[1-holder], f.schedulers[holder]
		other.awaitDevices(1)
		check(b, m.cmd.Process.Signal(signal))
		lost := time.Now()
		other.awaitState(other.submit(swatch(i), ""), api.Done)
		atMost(b, []string{"killed-s", "paused-s"}[i], time.Since(lost).Seconds(), 15)
		m.stop(syscall.SIGKILL)
		m.process = m.again(b)
	}
}
