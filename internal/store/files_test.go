package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
)

func plenty(int64) error { return nil }

func newFiles(t testing.TB) *Files {
	t.Helper()
	f, err := OpenFiles(t.Context(), queuetest.Streams(t), filepath.Join(t.TempDir(), "blobs"), plenty)
	must(t, err)
	return f
}

func pathOf(t *testing.T, f *Files, blob domain.Blob) string {
	t.Helper()
	path, err := f.folder.path(blob.Key)
	must(t, err)
	return path
}

// wantFiles compares the names of all files in and beside the folder.
func wantFiles(t *testing.T, f *Files, want ...string) {
	t.Helper()
	var got []string
	must(t, filepath.WalkDir(filepath.Dir(string(f.folder)), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, entry.Name())
		}
		return err
	}))
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

// nearAndFar runs a test on Files itself, and over NATS.
func nearAndFar(t *testing.T, test func(t *testing.T, f *Files, b Backend)) {
	t.Run("files", func(t *testing.T) {
		f := newFiles(t)
		test(t, f, f)
	})
	t.Run("served", func(t *testing.T) {
		f := newFiles(t)
		test(t, f, servedFrom(t, f))
	})
}

func TestABlobIsOnePlainFileAndNothingInTheStream(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		blob, data := put(t, New(b, nil), messagePart+1)
		wantFiles(t, f, blob.Key)
		if got, err := os.ReadFile(pathOf(t, f, blob)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("the file has %d other bytes: %v", len(got), err)
		}
		wantKeys(t, f.stream)
	})
}

func TestNoKeyNamesAnotherPath(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		must(t, os.WriteFile(filepath.Join(string(f.folder), "..", "secret"), []byte("s"), 0o600))
		long := strings.Repeat("/", 26-len("../../secret"))
		for _, key := range []string{"", "../../secret", long + "../../secret", "../" + Name(1).Key[3:], "*"} {
			blob := domain.Blob{Key: key, Size: 1}
			_, got := b.Get(t.Context(), blob, 0, nil)
			if got == nil || b.Put(t.Context(), blob, 0, []byte{1}) == nil || b.Delete(t.Context(), key) == nil {
				t.Errorf("%q was taken for a key", key)
			}
		}
		wantFiles(t, f, "secret")
	})
}

func TestAFullDiskIsReportedAsFullAndLeavesNothing(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		s := New(b, newGuard())
		for _, size := range []domain.Bytes{1, 1, 1, 2 * messagePart} {
			blob, data := Name(size), make([]byte, size)
			must(t, os.Symlink("/dev/full", pathOf(t, f, blob)))
			err := s.Put(t.Context(), blob, bytes.NewReader(data))
			if !queue.Full(err) {
				t.Fatalf("%d bytes: %v", size, err)
			}
			if _, local := errors.AsType[*fs.PathError](err); local && b != Backend(f) {
				t.Errorf("a worker would take it for its own disk's: %v", err)
			}
			wantFiles(t, f)
			must(t, s.Put(t.Context(), blob, bytes.NewReader(data)))
			wantBlob(t, s, blob, data)
			must(t, s.Delete(t.Context(), blob.Key))
		}
	})
}

func TestAPartOutOfOrderLeavesNoHoleThatPassesForBytes(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		blob := Name(2*messagePart + 1)
		withoutTheFirst := b.Put(t.Context(), blob, 2, []byte{1})
		must(t, b.Put(t.Context(), blob, 0, make([]byte, messagePart)))
		withoutTheSecond := b.Put(t.Context(), blob, 2, []byte{1})
		for _, err := range []error{withoutTheFirst, withoutTheSecond, b.Put(t.Context(), blob, 1, []byte("short"))} {
			if err == nil || errors.Is(err, ErrNotFound) { // after which a worker would not try again
				t.Errorf("got %v", err)
			}
		}
		if err := New(f, nil).Check(t.Context(), blob); !errors.Is(err, ErrNotFound) {
			t.Errorf("it passes for whole: %v", err)
		}
	})
}

func TestAFileThatAPowerCutLeftShortIsMissing(t *testing.T) {
	f := newFiles(t)
	s := New(f, nil)
	blob, _ := put(t, s, 100)
	must(t, os.Truncate(pathOf(t, f, blob), 99))
	if err := s.Get(t.Context(), blob, io.Discard); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestReadingAllocatesNoMoreThanTheBlob(t *testing.T) {
	const overhead = 4 * domain.KiB // of contexts, paths and files, for each part
	s := New(newFiles(t), newGuard())
	for _, size := range []domain.Bytes{8 * domain.KiB, 3 * messagePart} {
		blob, _ := put(t, s, size)
		least := func(read func() error) domain.Bytes {
			least := domain.GiB
			for range 20 { // the NATS server allocates now and then too
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				must(t, read())
				runtime.ReadMemStats(&after)
				least = min(least, domain.Bytes(after.TotalAlloc-before.TotalAlloc))
			}
			return least
		}
		whole := least(func() error { _, err := s.Read(t.Context(), blob); return err })
		streamed := least(func() error { return s.Get(t.Context(), blob, io.Discard) })
		if whole > size+3*overhead || streamed > min(size, messagePart)+3*overhead {
			t.Errorf("%v took %v whole, and %v streamed", size, whole, streamed)
		}
	}
}
