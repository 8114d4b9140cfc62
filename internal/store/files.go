package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// Files keeps blobs as files, on the disk of the embedded NATS server. A stream
// loads up to 8 MiB to read one picture, and keeps that in memory for a while.
//
// The stream is still read for a blob that has no file. Stored format 1 has all
// its blobs there, and a worker that knows no other place delivers its pictures
// there. KeepMoving turns those into files, and Lend copies models the other way.
type Files struct {
	folder folder
	nc     *nats.Conn
	stream *JetStream
	room   func(size int64) error
	log    *slog.Logger
	loans  loans

	// crossing is held for each step that touches both the folder and the stream, so that
	// no copy brings back what has been deleted. It is taken before loans.mu.
	crossing sync.Mutex
	// noCopies says that no file has a copy in the stream. That spares a delete the purge, which costs more than the rest.
	noCopies bool
}

// OpenFiles returns the backend in a folder, which only one process may use.
// room returns an error if the disk cannot spare so many bytes for a second copy of a blob.
func OpenFiles(ctx context.Context, streams queue.Streams, path string, room func(size int64) error) (*Files, error) {
	if _, err := CreateOnJetStream(ctx, streams); err != nil {
		return nil, err
	}
	folder, err := openFolder(path)
	if err != nil {
		return nil, fmt.Errorf("opening the folder of models and pictures: %w", err)
	}
	nc, err := connectBeside(streams.Conn())
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	f := &Files{
		folder: folder,
		nc:     nc,
		stream: OnJetStream(js),
		room:   room,
		log:    streams.Log,
		loans:  loans{byKey: map[string]loan{}},
	}
	_ = os.Remove(f.temporary()) // only a move that was cut short leaves one
	return f, nil
}

// PartSize implements Backend.
func (*Files) PartSize() domain.Bytes { return messagePart }

// Put implements Backend.
func (f *Files) Put(_ context.Context, b domain.Blob, part int, data []byte) error {
	return f.folder.write(b, part, data)
}

// Get implements Backend.
func (f *Files) Get(ctx context.Context, b domain.Blob, part int, buffer []byte) ([]byte, error) {
	data, err := f.folder.read(b, part, buffer)
	if !errors.Is(err, ErrNotFound) || checkKey(b.Key) != nil {
		return data, err
	}
	data, err = f.stream.Get(ctx, b, part, buffer)
	if !errors.Is(err, ErrNotFound) {
		return data, err
	}
	return f.folder.read(b, part, buffer) // it may have been moved in between
}

// Keys implements Backend.
func (f *Files) Keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, shard := range shards {
			if !f.folder.eachName(shard, yield) {
				return
			}
		}
		f.stream.Keys(ctx)(yield)
	}
}

// Delete implements Backend. The file goes even if the stream fails, since that may be for want of room.
func (f *Files) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	f.crossing.Lock()
	defer f.crossing.Unlock()
	f.loans.end(key)
	found, err := f.folder.remove(key)
	if found && f.noCopies {
		return nil
	}
	return errors.Join(err, f.stream.Delete(ctx, key))
}

// lookForCopies sets noCopies if the stream is empty. A loan or a move clears it again.
func (f *Files) lookForCopies(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, unguarded)
	defer cancel()
	f.crossing.Lock()
	defer f.crossing.Unlock()
	if f.noCopies {
		return nil
	}
	info, err := f.stream.askLeader(ctx, "INFO", map[string]any{})
	f.noCopies = err == nil && info.State.Msgs == 0
	return err
}
