package store

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

func later(d time.Duration) time.Time { return time.Now().Add(d + time.Second) }

func TestBlobsInTheStreamAreReadBeforeAndAfterTheirMove(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		for _, size := range []domain.Bytes{1, messagePart, 2*messagePart + 1} {
			blob, data := put(t, New(f.stream, nil), size)
			wantBlob(t, New(b, nil), blob, data)
			wantKeys(t, b, blob.Key)
			must(t, f.moveAll(t.Context(), later(abandonedAfter)))
			wantKeys(t, f.stream)
			wantFiles(t, f, blob.Key)
			wantBlob(t, New(b, nil), blob, data)
			must(t, b.Delete(t.Context(), blob.Key))
		}
	})
}

func TestABlobThatMayStillBeWrittenStaysInTheStream(t *testing.T) {
	f := newFiles(t)
	blob, data := Name(messagePart+1), make([]byte, messagePart+1)
	must(t, f.stream.Put(t.Context(), blob, 0, data[:messagePart]))
	must(t, f.moveAll(t.Context(), time.Now()))
	wantFiles(t, f)

	must(t, f.stream.Put(t.Context(), blob, 1, data[messagePart:]))
	must(t, f.moveAll(t.Context(), time.Now()))
	wantKeys(t, f.stream)
	wantBlob(t, New(f, nil), blob, data)
}

func TestARepeatedPutThatBrokeOffDoesNotShortenTheFile(t *testing.T) {
	f := newFiles(t)
	blob, data := put(t, New(f.stream, nil), 2*messagePart+1)
	must(t, f.stream.Put(t.Context(), blob, 0, data[:messagePart]))
	must(t, f.moveAll(t.Context(), later(abandonedAfter)))
	wantKeys(t, f.stream)
	wantBlob(t, New(f, nil), blob, data)
}

func TestAMoveThatWasKilledAtAnyStepIsFinishedByTheNext(t *testing.T) {
	for name, leave := range map[string]func(f *Files, path string, data []byte) error{
		"while copying":     func(f *Files, _ string, data []byte) error { return os.WriteFile(f.temporary(), data[:10], 0o600) },
		"before the rename": func(f *Files, _ string, data []byte) error { return os.WriteFile(f.temporary(), data, 0o600) },
		"before the purge":  func(_ *Files, path string, data []byte) error { return os.WriteFile(path, data, 0o600) },
		"with a short file": func(_ *Files, path string, data []byte) error { return os.WriteFile(path, data[:messagePart], 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			killed := newFiles(t)
			blob, data := put(t, New(killed.stream, nil), messagePart+100)
			must(t, leave(killed, pathOf(t, killed, blob), data))
			f, err := OpenFiles(t.Context(), queue.Streams{JetStream: killed.stream.js, Log: killed.log}, string(killed.folder), plenty)
			must(t, err)
			wantBlob(t, New(f, nil), blob, data)
			must(t, f.moveAll(t.Context(), time.Now()))
			wantKeys(t, f.stream)
			wantFiles(t, f, blob.Key)
			wantBlob(t, New(f, nil), blob, data)
		})
	}
}

func TestABlobWithoutRoomStaysAndDoesNotHoldUpTheOthers(t *testing.T) {
	f := newFiles(t)
	f.room = func(size int64) error {
		if size > int64(messagePart) {
			return syscall.ENOSPC
		}
		return nil
	}
	large, data := put(t, New(f.stream, nil), messagePart+1)
	small, _ := put(t, New(f.stream, nil), 10)
	if err := f.moveAll(t.Context(), time.Now()); !queue.Full(err) {
		t.Errorf("got %v", err)
	}
	wantKeys(t, f.stream, large.Key)
	wantFiles(t, f, small.Key)
	wantBlob(t, New(f, nil), large, data)
}

func TestAMoveThatFindsTheDiskFullLosesNothing(t *testing.T) {
	f := newFiles(t)
	blob, data := put(t, New(f.stream, nil), 10)
	must(t, os.Symlink("/dev/full", f.temporary()))
	if err := f.moveAll(t.Context(), time.Now()); !queue.Full(err) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, f)
	wantBlob(t, New(f, nil), blob, data)
}

func TestAMoveDoesNotBringBackABlobThatWasDeletedMeanwhile(t *testing.T) {
	f := newFiles(t)
	blob, _ := put(t, New(f.stream, nil), 10)
	f.room = func(int64) error { return f.Delete(t.Context(), blob.Key) } // which is asked just before the copy
	must(t, f.moveAll(t.Context(), time.Now()))
	wantFiles(t, f)
}

func TestAMoveIsPacedByItsBytes(t *testing.T) {
	f := newFiles(t)
	put(t, New(f.stream, nil), moveRate/4+1)
	began := time.Now()
	must(t, f.moveAll(t.Context(), began))
	if took := time.Since(began); took < time.Second/4 {
		t.Errorf("a quarter of a second's bytes took %v", took)
	}
}

func TestALentBlobStaysInTheStreamForItsTermAndThenOnlyInItsFile(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		blob, data := put(t, New(f, nil), 2*messagePart)
		for range 2 { // the second loan must copy it again
			must(t, b.(Lender).Lend(t.Context(), blob))
			must(t, f.moveAll(t.Context(), time.Now()))
			wantBlob(t, New(f.stream, nil), blob, data)
			must(t, f.moveAll(t.Context(), later(loanTerm)))
			wantKeys(t, f.stream)
			wantBlob(t, New(f, nil), blob, data)
		}
	})
}

func TestOnlyTheFirstLoanCopiesAndNeedsRoom(t *testing.T) {
	f := newFiles(t)
	lent, _ := put(t, New(f, nil), messagePart+1)
	other, _ := put(t, New(f, nil), 10)
	must(t, f.Lend(t.Context(), lent))
	f.room = func(int64) error { return syscall.ENOSPC }
	must(t, f.Lend(t.Context(), lent))
	if err := f.Lend(t.Context(), other); !queue.Full(err) {
		t.Errorf("got %v", err)
	}
	wantKeys(t, f.stream, lent.Key)
}

func TestABlobThatAWorkerIsFetchingFromTheStreamIsNotMoved(t *testing.T) {
	f := newFiles(t)
	ordered, _ := put(t, New(f.stream, nil), 10)
	reported, _ := put(t, New(f.stream, nil), 10)
	late, _ := put(t, New(f.stream, nil), 10)
	must(t, f.Lend(t.Context(), ordered))
	f.KeepLent(reported.Key)
	f.room = func(int64) error { // its loan begins during its move
		f.KeepLent(late.Key)
		return nil
	}
	must(t, f.moveAll(t.Context(), time.Now()))
	wantKeys(t, f.stream, ordered.Key, reported.Key, late.Key)
}

func TestDeleteTakesTheCopyInTheStreamToo(t *testing.T) {
	nearAndFar(t, func(t *testing.T, f *Files, b Backend) {
		s := New(b, nil)
		lent, _ := put(t, s, messagePart+1)
		must(t, f.moveAll(t.Context(), time.Now())) // which finds the stream empty
		must(t, f.Lend(t.Context(), lent))
		unmoved, _ := put(t, New(f.stream, nil), 10)
		for _, blob := range []domain.Blob{lent, unmoved} {
			must(t, s.Delete(t.Context(), blob.Key))
			must(t, f.Lend(t.Context(), blob))
			if err := s.Check(t.Context(), blob); !errors.Is(err, ErrNotFound) {
				t.Errorf("got %v", err)
			}
		}
		wantKeys(t, f)
	})
}

func TestDeleteAsksTheStreamOnlyIfThatMayHaveTheBlob(t *testing.T) {
	f := newFiles(t)
	s := New(f, nil)
	must(t, f.moveAll(t.Context(), time.Now()))
	filed, _ := put(t, s, 10)
	sent := f.nc.Stats().OutMsgs
	must(t, s.Delete(t.Context(), filed.Key))
	if f.nc.Stats().OutMsgs > sent {
		t.Error("it asked about a blob that was only ever a file")
	}

	delivered, _ := put(t, New(f.stream, nil), 10)
	must(t, s.Delete(t.Context(), delivered.Key))
	inBoth, _ := put(t, New(f.stream, nil), 10)
	f.room = func(int64) error { // a loan that begins during its move keeps it in the stream
		f.KeepLent(inBoth.Key)
		return nil
	}
	must(t, f.moveAll(t.Context(), time.Now()))
	must(t, s.Delete(t.Context(), inBoth.Key))
	wantKeys(t, f)
}

func TestAStartRemovesHalfAMove(t *testing.T) {
	killed := newFiles(t)
	must(t, os.WriteFile(killed.temporary(), []byte("half"), 0o600))
	f, err := OpenFiles(t.Context(), queue.Streams{JetStream: killed.stream.js, Log: killed.log}, string(killed.folder), plenty)
	must(t, err)
	wantFiles(t, f)
}
