package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

// shelf is a cache of 4 MiB, on a disk whose room the test sets.
type shelf struct {
	*modelCache
	t    *testing.T
	room atomic.Int64
}

func newShelf(t *testing.T) *shelf {
	s := &shelf{modelCache: newModelCache(&scratch{dir: t.TempDir()}, 4*mib), t: t}
	s.room.Store(int64(100 * gib))
	s.diskFree = func() domain.Bytes { return domain.Bytes(s.room.Load()) }
	t.Cleanup(func() { s.giveWay() })
	return s
}

func stored(key string, size domain.Bytes) *domain.Assignment {
	return &domain.Assignment{Model: domain.Blob{Key: key, Size: size}}
}

// contentOf differs between any two models.
func contentOf(job *domain.Assignment) []byte {
	key, size := modelKey(job)
	return bytes.Repeat([]byte(key), int(size)/len(key)+1)[:size]
}

// fetched gets a job's model, and reports whether that took a fetch. It then spoils the job's file, as a renderer might.
func (s *shelf) fetched(job *domain.Assignment) (fetched bool) {
	path := filepath.Join(s.t.TempDir(), "model")
	err := s.get(s.t.Context(), job, path, func(path string) error {
		fetched = true
		return os.WriteFile(path, contentOf(job), 0o600)
	})
	got, unread := os.ReadFile(path)
	if err := errors.Join(err, unread, os.WriteFile(path, []byte("spoiled"), 0o600)); err != nil {
		s.t.Error(err)
	}
	if !bytes.Equal(got, contentOf(job)) {
		s.t.Errorf("the job got other bytes than its model's: %.40q", got)
	}
	return fetched
}

// wantFetches gets a model of 1 MiB for each letter, and wants only the capitals to be fetched.
func (s *shelf) wantFetches(story string) {
	s.t.Helper()
	got := ""
	for key := range strings.SplitSeq(strings.ToLower(story), "") {
		if s.fetched(stored(key, mib)) {
			key = strings.ToUpper(key)
		}
		got += key
	}
	if got != story {
		s.t.Errorf("the fetches are %s, want %s", got, story)
	}
}

func (s *shelf) wantOpenFiles(want int) {
	s.t.Helper()
	fds, err := filepath.Glob("/proc/self/fd/*")
	must(s.t, err)
	got := 0
	for _, fd := range fds {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, s.dir+"/") {
			got++
		}
	}
	if got != want {
		s.t.Errorf("%d models take room on the disk, want %d", got, want)
	}
}

func TestTheLeastRecentlyUsedModelMakesRoom(t *testing.T) {
	s := newShelf(t)
	s.wantFetches("ABCDaEacdeB")
	s.wantOpenFiles(4)
	if names, err := os.ReadDir(s.dir); err != nil || len(names) > 0 {
		t.Errorf("a renderer could open %v (%v)", names, err)
	}
}

func TestModelsThatAreNotWorthKeepingPushNoneOut(t *testing.T) {
	s := newShelf(t)
	s.wantFetches("ABCD")
	for _, size := range []domain.Bytes{smallestKept - 1, 2*mib + 1} {
		s.fetched(stored("x", size))
		if !s.fetched(stored("x", size)) {
			t.Errorf("a model of %v was kept", size)
		}
	}
	s.wantFetches("abcd")
	s.budget = 0
	s.wantFetches("EE")
}

func TestASourceIsNotReusedForAnotherVersionSignatureOrReach(t *testing.T) {
	s := newShelf(t)
	linked := func(change func(*domain.Assignment)) *domain.Assignment {
		job := &domain.Assignment{
			Source: &domain.Source{Link: "https://shop.example/chair?signature=a", Size: smallestKept, ETag: `"1"`},
			Reach:  domain.Reach{Sources: domain.Prefixes{"https://shop.example", "https://cdn.example"}},
		}
		change(job)
		return job
	}
	for name, change := range map[string]func(*domain.Assignment){
		"first":     func(*domain.Assignment) {},
		"signature": func(job *domain.Assignment) { job.Source.Link += "b" },
		"tag":       func(job *domain.Assignment) { job.Source.ETag = `"2"` },
		"time":      func(job *domain.Assignment) { job.Source.Modified = "today" },
		"size":      func(job *domain.Assignment) { job.Source.Size++ },
		"reach":     func(job *domain.Assignment) { job.Reach.Sources = job.Reach.Sources[:1] },
	} {
		if !s.fetched(linked(change)) {
			t.Errorf("%s: it was given another's model", name)
		}
		if s.fetched(linked(change)) {
			t.Errorf("%s: it was fetched twice", name)
		}
	}
}

func TestJobsShareAFetchButNotItsFailure(t *testing.T) {
	for _, failure := range []error{nil, context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			s, job := newShelf(t), stored("a", mib)
			var jobs sync.WaitGroup
			jobs.Go(func() {
				err := s.get(t.Context(), job, filepath.Join(t.TempDir(), "model"), func(path string) error {
					time.Sleep(time.Minute)
					return errors.Join(os.WriteFile(path, contentOf(job), 0o600), failure)
				})
				if !errors.Is(err, failure) {
					t.Errorf("the first job got %v", err)
				}
			})
			synctest.Wait()
			for range 3 {
				jobs.Go(func() {
					if fetched := s.fetched(job); fetched != (failure != nil) {
						t.Errorf("after a fetch that ended with %v, a waiting job's own fetch is %v", failure, fetched)
					}
				})
			}
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := s.get(brief, job, "", nil); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a job that was stopped while it waited got %v", err)
			}
			synctest.Wait()
			s.wantFetches("BCDE") // which pushes the model out while it is awaited
			jobs.Wait()
			s.wantOpenFiles(4)
		})
	}
}

func TestAnUnusedModelDoesNotLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t)
		go s.keepTidy(t.Context())
		s.wantFetches("AB")
		time.Sleep(keptFor - time.Second)
		s.wantFetches("a")
		time.Sleep(2 * tidyEvery)
		s.wantOpenFiles(1)
		s.wantFetches("aB")
	})
}

func TestTheCacheLeavesACrowdedDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t)
		go s.keepTidy(t.Context())
		s.wantFetches("A")
		s.room.Store(int64(leftFree))
		s.wantFetches("BBa")
		s.room.Add(-1)
		time.Sleep(2 * tidyEvery)
		s.wantOpenFiles(0)
	})
}

func TestEveryJobThatMetAFullDiskLearnsThatRoomWasMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShelf(t)
		s.wantFetches("A")
		emptied := time.Now()
		for range 2 {
			if got := s.giveWay(); !got.Equal(emptied) {
				t.Errorf("room was made at %v, not at %v", emptied, got)
			}
			s.wantOpenFiles(0)
			time.Sleep(time.Second)
		}
	})
}

func TestAWorkerFetchesAModelOnceAndGivesItUpForAFullDisk(t *testing.T) {
	model := append(taking(gib), make([]byte, smallestKept)...)
	var fetches atomic.Int32
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		_, _ = w.Write(model)
	}))
	defer origin.Close()

	// The command finds the disk full once, when the marker is there.
	h, marker := withCommand(t), filepath.Join(t.TempDir(), "full")
	h.config.Exec = fmt.Sprintf(`sh -c 'if rm %s; then echo No space left on device; exit 1; fi; exec "$@"' sh %s`, marker, h.config.Exec)
	h.config.ModelCache = domain.Size(gib)
	h.run()
	if h.worker.shop.models.diskFree() < 2*leftFree {
		t.Skip("this disk is too full for the cache")
	}
	draw := func(reach domain.Link, want domain.Verdict, wantFetches int32) domain.Outcome {
		t.Helper()
		job := h.job(model, gib)
		job.Source = &domain.Source{Link: domain.Link(origin.URL + "/model"), Size: job.Model.Size}
		job.Model = domain.Blob{}
		job.Reach.Sources = domain.Prefixes{domain.Link(origin.URL) + reach}
		out := h.do(job, want)
		if got := fetches.Load(); got != wantFetches {
			t.Errorf("the model has been fetched %d times, want %d", got, wantFetches)
		}
		return out
	}
	draw("/", domain.Rendered, 1)
	draw("/", domain.Rendered, 1)
	wantReason(t, draw("/other", domain.BadModel, 1), api.CodeURLNotAllowed, "sources")
	must(t, os.WriteFile(marker, nil, 0o600))
	draw("/", domain.Rendered, 2)
}
