package worker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// scratch is the folder that has a folder for each running job.
type scratch struct {
	// shortUntil is in nanoseconds since 1970.
	shortUntil atomic.Int64

	dir  string
	lock *flock.Flock
}

// takeScratch locks the first free scratch folder under dir, so that workers can
// share one, and empties it of what a killed worker left.
func takeScratch(dir string) (*scratch, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for n := 0; ; n++ {
		path := filepath.Join(dir, "scratch-"+strconv.Itoa(n))
		lock := flock.New(path + ".lock")
		locked, err := lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("locking a scratch folder: %w", err)
		}
		if locked {
			return &scratch{dir: path, lock: lock}, errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700))
		}
	}
}

func (s *scratch) close() error { return errors.Join(os.RemoveAll(s.dir), s.lock.Unlock()) }
