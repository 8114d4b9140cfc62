package test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/scheduler"
	"github.com/rendergate/rendergate/internal/store"
)

func TestAShopsPageKeepsItsPictureThroughAnUpgradeAndLosesItWithItsModel(t *testing.T) {
	t.Parallel()
	s := newScheduler(t)
	old := s.addWorker(nil, "--exec", idleRenderer(t), "--exec-version", "1")
	s.awaitDevices(1)
	model := decode[api.Model](t, s.request("POST", "/v1/models?label=sku:7", ball(1)).want(t, 201).body)
	page := "/v1/models/" + model.SHA256 + "/image?width=1&height=1"
	first := s.request("GET", page+"&wait=80s", nil).want(t, 200)
	for i := range 20 {
		s.request("GET", page, nil, api.HeaderIdempotencyKey, fmt.Sprint(i)).want(t, 200)
	}
	if jobs := decode[api.JobList](t, s.request("GET", "/v1/jobs?model="+model.SHA256, nil).body).Jobs; len(jobs) != 1 {
		t.Errorf("the hits made %d jobs", len(jobs))
	}

	old.stop(syscall.SIGTERM)
	s.awaitDevices(0)
	s.cli(0, "jobs pause --label page:shop")
	s.addWorker(nil, "--exec", idleRenderer(t), "--exec-version", "2")
	s.awaitDevices(1)
	meanwhile := s.request("GET", page+"&label=page:shop", nil).want(t, 200)
	if h := meanwhile.Header; h.Get("ETag") != first.Get("ETag") || h.Get("Cache-Control") != "private, max-age=60" || h.Get(api.HeaderReason) == "" {
		t.Errorf("while the new picture waits, the headers are %v", h)
	}
	s.cli(0, "jobs resume --label page:shop")
	eventually(t, "the new picture is served", func() bool {
		return s.request("GET", page, nil).want(t, 200).Get("ETag") != first.Get("ETag")
	})

	s.request("POST", "/v1/bulk/delete?label=sku:7", nil).want(t, 200, `"models":1`)
	if files, _ := filepath.Glob(s.data + "/blobs/*/*"); len(files) > 0 {
		t.Errorf("these files are left: %v", files)
	}
	for range 2 {
		s.request("GET", page, nil).want(t, 404)
		s.request("GET", first.Get("Location")+"/result", nil, "If-None-Match", first.Get("ETag")).want(t, 404, "deleted")
		s.stop(syscall.SIGKILL)
		s.restart()
	}
}

// withStreams opens a data folder as a scheduler would, while none runs.
func withStreams(t testing.TB, data string, use func(queue.Streams)) {
	quiet := slog.New(slog.DiscardHandler)
	server, err := queue.Embed(data, anyPort, &queue.Credentials{}, quiet)
	check(t, err)
	defer server.Stop()
	js, err := server.Connect(t.Context(), "test", quiet)
	check(t, err)
	defer js.Conn().Close()
	use(queue.Streams{JetStream: js, Log: quiet})
}

func hashOfNumber(n int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n))) }

// oldBlob is named as if it had been stored an hour ago.
func oldBlob(size int) domain.Blob {
	return domain.Blob{Key: ulid.MustNewDefault(time.Now().Add(-time.Hour)).String(), Size: domain.Bytes(size)}
}

// plantFormat1 stores what format 1 did for some pinned models that have each been drawn.
func plantFormat1(t testing.TB, streams queue.Streams, models int) {
	records, err := queue.OpenRecords(t.Context(), streams)
	check(t, err)
	backend, err := store.CreateOnJetStream(t.Context(), streams)
	check(t, err)
	repeat(t, 8, 0, models, func(n int) error {
		text := fmt.Append(nil, "picture ", n)
		model, picture := domain.Model{SHA256: hashOfNumber(n), Blob: oldBlob(len(text))}, oldBlob(len(text))
		for _, blob := range []domain.Blob{model.Blob, picture} {
			if err := store.New(backend, nil).Put(t.Context(), blob, bytes.NewReader(text)); err != nil {
				return err
			}
		}
		job := &domain.Job{
			ID:       ulid.Make().String(),
			State:    api.Done,
			Tenant:   "default",
			Cluster:  "default",
			Model:    model,
			Views:    []domain.Picture{domain.DefaultPicture()},
			Renderer: "gl",
			Results:  []domain.Result{{Blob: picture, Format: domain.FormatPNG}},
			Finished: time.Now(),
		}
		if _, err := records.WriteJob(t.Context(), job, time.Hour); err != nil {
			return err
		}
		_, err := records.WriteUpload(t.Context(), &domain.Upload{Tenant: "default", Model: model, Pinned: true, Stored: time.Now()}, 0)
		return err
	})
}

func TestAMigrationThatIsKilledHalfWayLosesNothing(t *testing.T) {
	t.Parallel()
	const models = 400
	s := newScheduler(t)
	s.stop(syscall.SIGTERM)
	check(t, os.RemoveAll(s.data))
	withStreams(t, s.data, func(streams queue.Streams) { plantFormat1(t, streams, models) })
	moved := func() int {
		files, _ := filepath.Glob(s.data + "/blobs/*/*")
		return len(files)
	}
	indexSize := func() int64 {
		info, err := os.Stat(filepath.Join(s.data, scheduler.IndexFile))
		check(t, err)
		return info.Size()
	}

	s.restart()
	empty := indexSize()
	eventually(t, "filing has begun", func() bool { return indexSize() > empty || moved() > 0 })
	s.stop(syscall.SIGKILL)
	s.restart()
	eventually(t, "some blobs have been moved", func() bool { return moved() > models/4 })
	s.stop(syscall.SIGKILL)
	s.restart()

	var jobs atomic.Int64
	repeat(t, 4, 0, models, func(n int) error {
		model := "/v1/models/" + hashOfNumber(n)
		s.request("GET", model, nil).want(t, 200, `"pinned":true`)
		if got := s.request("GET", model+"/image", nil).want(t, 200).body; string(got) != fmt.Sprint("picture ", n) {
			return fmt.Errorf("model %d has %q", n, got)
		}
		jobs.Add(int64(len(decode[api.JobList](t, s.request("GET", "/v1/jobs?model="+hashOfNumber(n), nil).body).Jobs)))
		return nil
	})
	eventually(t, "every blob has been moved", func() bool { return moved() == 2*models })
	if jobs.Load() != models {
		t.Errorf("there are %d jobs", jobs.Load())
	}
}
