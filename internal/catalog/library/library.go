// Package library is the index of every tenant's models and pictures, in a file.
//
// The truth is a log of Changes in JetStream. Each replica folds that log into an
// index of its own, and notes how far it has got, so a start reads only what is
// new. An index that is lost is made again from the log.
//
// The index changes only through Apply. What ought to change is worked out by a
// Reader: filing in filing.go, marks of use in marks.go, and eviction in
// retention.go. The caller appends those Changes to the log, on condition that the
// log has not grown meanwhile. So each decision is taken on the latest state,
// whichever replica takes it.
//
// layout.go says how the file is laid out.
package library

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rendergate/rendergate/internal/queue"
)

// Library is safe for concurrent use, but calls of Apply and Reset must not overlap.
type Library struct {
	db *bolt.DB
	// state and memo are replaced by each change.
	state atomic.Pointer[State]
	memo  atomic.Pointer[memo]
}

// State says how far an index has got.
type State struct {
	Layout int
	// Position is that of the last entry of the log that has been applied.
	Position queue.Position
	// Filed is the revision of the last job record whose model and pictures are here.
	Filed uint64
	// Items counts the models and pictures.
	Items int
}

const (
	// addressSpace is mapped at once, since to map more the file's writer would
	// have to wait for every reader. It is enough for a hundred million pictures.
	addressSpace = 64 << 30
	// growth keeps a small deployment's file small.
	growth = 1 << 20
)

// Open opens an index, or starts an empty one if the file is missing, damaged or in another layout.
func Open(path string) (*Library, error) {
	mapped := addressSpace
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil && limit.Cur < 2*addressSpace {
		mapped = 0
	}
	l, err := open(path, mapped)
	if damaged(err) && os.Remove(path) == nil {
		l, err = open(path, mapped)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the index %s: %w", path, err)
	}
	return l, nil
}

// damaged reports whether an error is about what is in the file. Any other is the system's, or says that the file is in use.
func damaged(err error) bool {
	_, ofSystem := errors.AsType[syscall.Errno](err)
	return err != nil && !ofSystem && !errors.Is(err, bolterrors.ErrTimeout)
}

var errLayout = errors.New("it has another layout")

func open(path string, mapped int) (*Library, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, InitialMmapSize: mapped, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	db.AllocSize = growth
	l := &Library{db: db}
	if err := l.load(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

func (l *Library) load() error {
	var state *State
	err := l.Read(func(r *Reader) error {
		if meta := r.tx.Bucket(metaBucket); meta != nil {
			state = decode[State](r, meta.Get(stateKey))
		}
		return nil
	})
	switch {
	case err == nil && state == nil:
		return l.Reset()
	case err != nil || state.Layout != layout:
		return errors.Join(errLayout, err)
	}
	l.publish(state)
	return nil
}

func (l *Library) publish(state *State) {
	l.memo.Store(&memo{})
	l.state.Store(state)
}

// State returns how far the index has got.
func (l *Library) State() State { return *l.state.Load() }

// Reset empties the index.
func (l *Library) Reset() error {
	return l.write(State{Layout: layout}, func(w *writer) {
		for _, name := range [][]byte{metaBucket, tenantsBucket, blobsBucket, buriedBucket} {
			if w.tx.Bucket(name) != nil {
				w.fail(w.tx.DeleteBucket(name))
			}
			_, err := w.tx.CreateBucket(name)
			w.fail(err)
		}
	})
}

// alwaysMapped is the size of an index that is not worth unmapping.
const alwaysMapped = 64 << 20

// Unmap hands the pages of a large index that have been read back to the system's cache. Otherwise
// they count as this process's memory, until all of the file does. A later read maps them again.
func (l *Library) Unmap() {
	_ = l.db.View(func(tx *bolt.Tx) error { // which keeps the mapping where it is
		if tx.Size() > alwaysMapped {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, l.db.Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) // it is only advice
		}
		return nil
	})
}

// Close waits for the readers, and closes the file.
func (l *Library) Close() error { return l.db.Close() }
