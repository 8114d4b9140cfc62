package store

import (
	"bytes"
	"io"
	"log/slog"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTinyBlobs takes the CPU time of the store's part in a tiny job, on the embedded server:
// a scheduler puts a model, a worker gets it and puts a picture, and later both are deleted.
func BenchmarkTinyBlobs(b *testing.B) {
	const jobs = 1000
	log := slog.New(slog.DiscardHandler)
	server, err := queue.Embed(b.TempDir(), "127.0.0.1:0", &queue.Credentials{}, log)
	must(b, err)
	b.Cleanup(server.Stop)
	near, err := server.Connect(b.Context(), "scheduler", log)
	must(b, err)
	b.Cleanup(near.Conn().Close)
	far, err := new(queue.Credentials).At(server.URL).Connect(b.Context(), "worker", log)
	must(b, err)
	b.Cleanup(far.Conn().Close)
	files, err := OpenFiles(b.Context(), queue.Streams{JetStream: near, Log: log}, b.TempDir(), plenty)
	must(b, err)
	servedFrom(b, files)
	must(b, files.lookForCopies(b.Context()))

	data := bytes.NewReader(make([]byte, 2*domain.KiB))
	measure := func(name string, backend Backend, location string) {
		scheduler := New(backend, newGuard())
		worker, err := NewPlaces(far).At(location)
		must(b, err)
		var keys []string
		began := cpuTime(b)
		for range jobs {
			model, picture := Name(2*domain.KiB), Name(2*domain.KiB)
			must(b, scheduler.Put(b.Context(), model, data))
			must(b, worker.Get(b.Context(), model, io.Discard))
			must(b, worker.Put(b.Context(), picture, data))
			keys = append(keys, model.Key, picture.Key)
		}
		stored := cpuTime(b)
		for _, key := range keys {
			must(b, scheduler.Delete(b.Context(), key))
		}
		b.ReportMetric(float64((stored-began).Microseconds())/jobs, name+"-µs/job")
		b.ReportMetric(float64((cpuTime(b)-stored).Microseconds())/jobs, name+"-delete-µs/job")
	}
	measure("files", files, domain.StoreInFiles)
	measure("stream", OnJetStream(near), "")
}

// BenchmarkMoveToFiles takes the memory that a move of pictures and large models adds, with the NATS server's.
func BenchmarkMoveToFiles(b *testing.B) {
	log, dir := slog.New(slog.DiscardHandler), b.TempDir()
	start := func() (f *Files, stop func()) {
		server, err := queue.Embed(dir, "127.0.0.1:0", &queue.Credentials{}, log)
		must(b, err)
		js, err := server.Connect(b.Context(), "scheduler", log)
		must(b, err)
		f, err = OpenFiles(b.Context(), queue.Streams{JetStream: js, Log: log}, dir+"/blobs", plenty)
		must(b, err)
		return f, func() {
			js.Conn().Close()
			server.Stop()
		}
	}
	f, stop := start()
	for size, count := range map[domain.Bytes]int{200*domain.MiB + 1: 1, 270 * domain.KiB: 500} {
		data := bytes.NewReader(make([]byte, size))
		for range count {
			must(b, New(f.stream, nil).Put(b.Context(), Name(size), data))
		}
	}
	stop()
	f, stop = start() // with nothing in its caches
	defer stop()
	before, peak, began := liveHeap(), 0.0, time.Now()
	moved := make(chan error, 1)
	go func() { moved <- f.moveAll(b.Context(), began) }()
	for ; len(moved) == 0; time.Sleep(100 * time.Millisecond) {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		peak = max(peak, float64(stats.HeapAlloc)/float64(domain.MiB)-before)
	}
	must(b, <-moved)
	b.ReportMetric(time.Since(began).Seconds(), "s/move")
	b.ReportMetric(peak, "peak-heap-MiB")
	if peak > 200 {
		b.Errorf("it took %.0f MiB, want at most 200", peak)
	}
}

// liveHeap is in MiB. The second collection empties the pools.
func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / float64(domain.MiB)
}

// BenchmarkSweepAMillion lists a million files, none of which is wanted.
func BenchmarkSweepAMillion(b *testing.B) {
	const blobs, linksEach = 1_000_000, 50_000 // links are much quicker to make than files, but ext4 allows only 65,000
	f := newFiles(b)
	var original string
	for i := range blobs {
		blob := Name(1)
		path, err := f.folder.path(blob.Key)
		must(b, err)
		if i%linksEach == 0 {
			original = path
			must(b, f.folder.write(blob, 0, []byte{0}))
		} else {
			must(b, syscall.Link(original, path))
		}
	}
	c := &Collector{Store: New(f, nil)}
	before, began, busy := liveHeap(), time.Now(), cpuTime(b)
	_, err := c.Sweep(b.Context(), 0, func(string) bool { return false })
	must(b, err)
	took := time.Since(began)
	share, kept := float64(cpuTime(b)-busy)/float64(took), liveHeap()-before
	runtime.KeepAlive(c)
	b.ReportMetric(took.Seconds(), "s/sweep")
	b.ReportMetric(share, "cores")
	b.ReportMetric(kept, "heap-MiB")
	if share > 0.25 || kept > 16 {
		b.Errorf("it took %.2f of a core and %.0f MiB, want at most 0.25 and 16", share, kept)
	}
}
