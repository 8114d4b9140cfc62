package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// logSubject is the only one, since each subject costs the server memory.
const logSubject = internal + "catalog"

// maxEntry leaves room for the base64 in which the server sends an entry back.
const maxEntry = 512 << 10

// ErrGap means that the log no longer goes on from a position: it has been trimmed, or restored from a backup.
var ErrGap = errors.New("the log does not go on from there")

// Log is a stream of changes that only grows at its end. Whoever appends to it must
// have read all of it, so its writers take turns without a lock.
type Log[T any] struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Position names an entry. The zero value is before the first.
type Position struct {
	Sequence uint64
	// Write tells the entry from one that has its sequence after a restore.
	Write string
}

type logEntry[T any] struct {
	Format int `json:"format"`
	// Write is unique to the entry, and After is that of the one before it.
	Write   string `json:"write"`
	After   string `json:"after,omitempty"`
	Changes []T    `json:"changes"`
}

const logStream = "RENDERGATE_CATALOG"

// OpenLog opens the catalogue's log, and creates it if need be.
func OpenLog[T any](ctx context.Context, streams Streams) (*Log[T], error) {
	stream, err := streams.Open(ctx, jetstream.StreamConfig{
		Name:        logStream,
		Subjects:    []string{logSubject},
		Discard:     jetstream.DiscardNew,
		AllowDirect: false, // a replica may not have the last entry yet
	})
	return &Log[T]{js: streams, stream: stream}, err
}

// Append adds as many changes as fit one entry, and returns how many that is. It
// returns ErrConflict unless the log ends at last. That may be because of an earlier try of its own.
func (l *Log[T]) Append(ctx context.Context, last Position, changes []T) (at Position, n int, err error) {
	entry, size := logEntry[json.RawMessage]{Format: Format, Write: rand.Text(), After: last.Write}, 0
	for _, change := range changes {
		data, err := json.Marshal(change)
		if err != nil {
			return at, 0, err
		}
		size += len(data) + 1
		if size > maxEntry && len(entry.Changes) > 0 {
			break
		}
		entry.Changes = append(entry.Changes, data)
	}
	data, err := json.Marshal(entry)
	if err != nil {
		return at, 0, err
	}
	at.Write = entry.Write
	at.Sequence, err = l.publish(ctx, last.Sequence, data)
	return at, len(entry.Changes), err
}

func (l *Log[T]) publish(ctx context.Context, last uint64, data []byte) (uint64, error) {
	for {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		ack, err := l.js.Publish(try, logSubject, data, jetstream.WithExpectLastSequencePerSubject(last))
		cancel()
		if err == nil {
			return ack.Sequence, nil
		}
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		if refused && (lostRace(refusal) || inFlight(refusal)) {
			return 0, ErrConflict
		}
		lasting := errors.Is(err, ErrUnwritable) || refused && refusal.ErrorCode != noLeader
		if lasting || Pause(ctx, 100*time.Millisecond) != nil {
			return 0, fmt.Errorf("writing to %s: %w", logStream, err)
		}
	}
}

// Next returns the entry after a position. At the end it returns that same position.
func (l *Log[T]) Next(ctx context.Context, last Position) (changes []T, at Position, err error) {
	entry, at, err := l.get(ctx, last.Sequence+1)
	if err != nil || entry == nil {
		return nil, last, err
	}
	if last != (Position{}) && entry.After != last.Write {
		return nil, last, ErrGap
	}
	return entry.Changes, at, nil
}

// Check returns ErrGap unless the log has an entry at a position.
func (l *Log[T]) Check(ctx context.Context, want Position) error {
	if want == (Position{}) {
		return nil
	}
	_, at, err := l.get(ctx, want.Sequence)
	if err == nil && at != want {
		return ErrGap
	}
	return err
}

// get returns the first entry from a sequence on, or nil.
func (l *Log[T]) get(ctx context.Context, from uint64) (*logEntry[T], Position, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	m, err := l.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(logSubject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, Position{}, nil
	}
	if err != nil {
		return nil, Position{}, fmt.Errorf("reading %s: %w", logStream, err)
	}
	what := fmt.Sprintf("entry %d of %s", m.Sequence, logStream)
	var entry logEntry[T]
	if err := json.Unmarshal(m.Data, &entry); err != nil {
		return nil, Position{}, fmt.Errorf("%s cannot be read: %w", what, err)
	}
	return &entry, Position{Sequence: m.Sequence, Write: entry.Write}, checkFormat(what, entry.Format)
}

// Size returns the bytes that the log takes.
func (l *Log[T]) Size(ctx context.Context) (uint64, error) {
	stream, err := l.js.Stream(ctx, logStream) // Info would change a shared handle
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.Bytes, nil
}

// Trim deletes the entries up to a position. There must be one after it.
func (l *Log[T]) Trim(ctx context.Context, upTo Position) error {
	if upTo.Sequence == 0 { // the server would read the bound as none
		return nil
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(upTo.Sequence+1))
}
