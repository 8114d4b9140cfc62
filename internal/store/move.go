package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// moveEvery is also the wait after a start, in which workers reconnect and say which models they are fetching.
	moveEvery = 3 * time.Second
	// afterFailedMove keeps a long stream from being listed all the time while the disk has no room.
	afterFailedMove = time.Minute
	// moveRate is in bytes a second. The server keeps what it has read for 10 s, so the move takes 80 MiB at most.
	moveRate = 8 * domain.MiB
	// leastCharge counts a small blob's syncs against that rate, which makes 256 blobs a second.
	leastCharge = 32 * domain.KiB
	// abandonedAfter is when nobody can be about to add a part. A writer gives up on one within a minute.
	abandonedAfter = 10 * time.Minute
)

// KeepMoving moves the blobs that are in the stream to files, until ctx ends.
// A blob leaves the stream only once its file is durable, so it may be killed at any time.
func (f *Files) KeepMoving(ctx context.Context) {
	for queue.Pause(ctx, moveEvery) == nil {
		if err := f.moveAll(ctx, time.Now()); err != nil && ctx.Err() == nil {
			f.log.Warn("cannot move every model and picture from JetStream to files; they are served from there meanwhile", "error", err)
			_ = queue.Pause(ctx, afterFailedMove)
		}
	}
}

// moveAll goes on after a blob that fails, since a smaller one may find room. It returns the last error.
func (f *Files) moveAll(ctx context.Context, now time.Time) (failure error) {
	f.loans.expire(now)
	m := mover{Files: f, now: now}
	for key, err := range f.stream.Keys(ctx) {
		if err != nil {
			return err
		}
		if checkKey(key) != nil || f.loans.has(key) {
			continue
		}
		if err := m.move(ctx, key); err != nil && !errors.Is(err, ErrNotFound) { // which means that it was deleted meanwhile
			failure = fmt.Errorf("blob %s: %w", key, err)
		}
		if err := m.charge(ctx, leastCharge); err != nil {
			return err
		}
	}
	return errors.Join(failure, f.lookForCopies(ctx))
}

// temporary is the file that a blob is moved into. They go one at a time, so at most one takes twice its room.
func (f *Files) temporary() string { return filepath.Join(string(f.folder), "moving") }

// mover is one pass over the stream.
type mover struct {
	*Files
	now  time.Time
	pace pacer
}

func (m *mover) charge(ctx context.Context, size domain.Bytes) error {
	return m.pace.rest(ctx, time.Duration(size)*time.Second/time.Duration(moveRate))
}

func (m *mover) latest(ctx context.Context, subject string) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, unguarded)
	defer cancel()
	return m.stream.latest(ctx, subject)
}

func (m *mover) move(ctx context.Context, key string) error {
	moved, err := m.hasFile(ctx, key)
	if err != nil {
		return err
	}
	if moved {
		return m.finish(ctx, key, "")
	}
	size, settled, err := m.measure(ctx, key)
	if err != nil || !settled {
		return err
	}
	if err := m.room(int64(size)); err != nil {
		return err
	}
	defer os.Remove(m.temporary())
	if err := m.copyOut(ctx, key); err != nil {
		return err
	}
	return m.finish(ctx, key, m.temporary())
}

// hasFile reports whether a file has all that the stream has of a blob, as it does after a loan.
func (m *mover) hasFile(ctx context.Context, key string) (bool, error) {
	size, err := m.folder.size(key)
	if err != nil || size == 0 {
		return false, err
	}
	end, err := m.latest(ctx, subject(key, int(size/messagePart)))
	if errors.Is(err, ErrNotFound) {
		return true, nil
	}
	return domain.Bytes(len(end.Data)) <= size%messagePart, err
}

// measure returns a blob's size as far as it has been written, and whether that is final.
// The stream does not know the size, but only the last part can be short.
func (m *mover) measure(ctx context.Context, key string) (size domain.Bytes, settled bool, err error) {
	last, err := m.latest(ctx, allParts(key))
	if err != nil {
		return 0, false, err
	}
	part, err := strconv.Atoi(strings.TrimPrefix(path.Ext(last.Subject), "."))
	length := domain.Bytes(len(last.Data))
	return domain.Bytes(part)*messagePart + length, length < messagePart || m.now.Sub(last.Time) > abandonedAfter, err
}

// copyOut writes a blob to the temporary file, and syncs that. It reads until the parts
// end, since after a repeated put that broke off the latest one is not the last.
func (m *mover) copyOut(ctx context.Context, key string) error {
	file, err := open(m.temporary(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer file.Close()
	for part := 0; ; part++ {
		next, err := m.latest(ctx, subject(key, part))
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		length := domain.Bytes(len(next.Data))
		last := length < messagePart
		if err := writePart(file, part, next.Data, last); err != nil {
			return err
		}
		if err := m.charge(ctx, length); err != nil || last {
			return err
		}
	}
}

// finish makes the copy, if there is one, the blob's file, and then takes the blob out of the stream.
func (m *mover) finish(ctx context.Context, key, copied string) error {
	ctx, cancel := context.WithTimeout(ctx, unguarded)
	defer cancel()
	m.crossing.Lock()
	defer m.crossing.Unlock()
	if copied != "" {
		if _, err := m.latest(ctx, subject(key, 0)); err != nil { // it may have been deleted
			return err
		}
		m.noCopies = false
		if err := m.folder.adopt(copied, key); err != nil {
			return err
		}
	}
	if m.loans.has(key) {
		return nil
	}
	if err := m.folder.syncName(key); err != nil { // also without a copy: a kill may have come just after the rename
		return err
	}
	return m.stream.Delete(ctx, key)
}
