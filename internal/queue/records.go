package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/internal/domain"
)

const (
	// Format is the latest version of what this package stores. Version 2 adds the Log.
	Format = 2
	// firstFormat marks records, documents and letters, which every release can
	// read. So schedulers can be replaced one at a time, until Records.Seal.
	firstFormat = 1
)

const (
	// AskTimeout bounds a request that a person waits for. It outlasts the election of a new stream leader.
	AskTimeout = 10 * time.Second
	// WriteTimeout bounds the write of a record, and leaves time for a try after such an election.
	WriteTimeout = 15 * time.Second
	// tryTimeout bounds one request within those. A server that is lost never
	// answers, so there must be time left to ask the next.
	tryTimeout = 3 * time.Second
	// LeaderRetries lets a publisher wait as long as AskTimeout for a leader, since the library tries every 250 ms.
	LeaderRetries = 40
)

// ErrNewer is returned, wrapped, for what this release cannot read.
var ErrNewer = errors.New("it was written by a later release")

func checkFormat(what string, version int) error {
	switch {
	case version > Format:
		return fmt.Errorf("%s has format %d, and this release reads %d: %w", what, version, Format, ErrNewer)
	case version < 1:
		return fmt.Errorf("%s has no format version", what)
	}
	return nil
}

// Record is one message of the stream. It holds a job or an upload.
type Record struct {
	Format int `json:"format"`
	// Write is unique to one write, so that its author can tell whether it landed.
	Write  string         `json:"write"`
	Job    *domain.Job    `json:"job,omitempty"`
	Upload *domain.Upload `json:"upload,omitempty"`

	revision uint64
}

// at returns a copy of the record with a revision.
func (r Record) at(revision uint64) Record {
	r.revision = revision
	if r.Job != nil {
		r.Job = new(*r.Job)
		r.Job.Revision = revision
	} else if r.Upload != nil {
		r.Upload = new(*r.Upload)
		r.Upload.Revision = revision
	}
	return r
}

// ErrConflict is returned by a write when someone else has changed the record.
var ErrConflict = errors.New("the record has changed")

// Records is the stream that holds the latest record of each job and upload.
type Records struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	log    *slog.Logger
	echoes echoes
	// followed is the sequence of the last record that Follow has given.
	followed atomic.Uint64
}

const recordsStream = "RENDERGATE_JOBS"

// OpenRecords opens the stream, and creates it if need be.
func OpenRecords(ctx context.Context, streams Streams) (*Records, error) {
	stream, err := streams.Open(ctx, jetstream.StreamConfig{
		Name:              recordsStream,
		Subjects:          []string{records + ">"},
		MaxMsgsPerSubject: 1,
		AllowMsgTTL:       true,
		Discard:           jetstream.DiscardNew,
		AllowDirect:       false, // a replica may answer a direct get with an old version
	})
	streams.Health.watch(recordsStream, func(ctx context.Context) error { return writeNothing(ctx, streams.JetStream) })
	return &Records{js: streams, stream: stream, log: streams.Log}, err
}

// WriteJob replaces the record at job.Revision, and returns the stored one. A
// finished job expires after keep. With ErrConflict it returns the job that is
// there instead, if any. After ErrInDoubt the write may yet land, and Follow
// will then show it.
func (q *Records) WriteJob(ctx context.Context, job *domain.Job, keep time.Duration) (*domain.Job, error) {
	if !job.State.Final() {
		keep = 0
	}
	there, err := q.write(ctx, jobsPrefix+job.ID, Record{Job: job, revision: job.Revision}, keep)
	if errors.Is(err, ErrConflict) && job.Revision == 0 && there.Job != nil && there.Job.Created.Equal(job.Created) {
		err = nil // an earlier try landed, and the job has moved on since
	}
	return there.Job, err
}

// WriteUpload is WriteJob for an upload, which expires unless it is pinned.
func (q *Records) WriteUpload(ctx context.Context, up *domain.Upload, keep time.Duration) (*domain.Upload, error) {
	if up.Pinned {
		keep = 0
	}
	there, err := q.write(ctx, uploadSubject(up.Tenant, up.Model.SHA256), Record{Upload: up, revision: up.Revision}, keep)
	return there.Upload, err
}

func (q *Records) write(ctx context.Context, subject string, mine Record, keep time.Duration) (Record, error) {
	mine.Format = firstFormat
	mine.Write = rand.Text()
	data, err := json.Marshal(mine)
	if err != nil {
		return Record{}, err
	}
	q.echoes.expect(subject, mine, data)
	options := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(mine.revision)}
	if keep > 0 {
		options = append(options, jetstream.WithMsgTTL(max(keep, time.Second)))
	}
	inDoubt := false
	for {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		ack, err := q.js.Publish(try, subject, data, options...)
		cancel()
		if err == nil {
			return mine.at(ack.Sequence), nil
		}
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		inDoubt = inDoubt || unanswered(err)
		lasting := errors.Is(err, ErrUnwritable) || refused && !lostRace(refusal) && !inFlight(refusal) && refusal.ErrorCode != noLeader
		if lasting && !inDoubt { // or else the time that is left may settle it
			return Record{}, failedWrite(subject, err, false)
		}
		// A write that timed out may have been stored, and the race may have been
		// lost to an earlier try of our own. Only the record can say.
		switch there, readErr := q.read(ctx, subject); {
		case readErr != nil: // so try again
		case there.Write == mine.Write:
			return there, nil
		case refused && lostRace(refusal) || there.revision != 0 && there.revision != mine.revision:
			return there, ErrConflict
		}
		if Pause(ctx, 100*time.Millisecond) != nil {
			return Record{}, failedWrite(subject, err, inDoubt)
		}
	}
}

// ReadJob returns a job from the stream's leader, or nil if there is none.
func (q *Records) ReadJob(ctx context.Context, id string) (*domain.Job, error) {
	r, err := q.read(ctx, jobsPrefix+id)
	return r.Job, err
}

// Empty reports whether there is no record of a job or an upload.
func (q *Records) Empty(ctx context.Context) (bool, error) {
	r, err := q.read(ctx, records+"*.>")
	return r.revision == 0, err
}

func (q *Records) read(ctx context.Context, subject string) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	m, err := q.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Record{}, nil
	}
	if err != nil {
		return Record{}, fmt.Errorf("reading %s: %w", subject, err)
	}
	return decode(m.Data, m.Sequence)
}

func decode(data []byte, sequence uint64) (Record, error) {
	what := fmt.Sprintf("record %d", sequence)
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s cannot be read: %w", what, err)
	}
	return r.at(sequence), checkFormat(what, r.Format)
}
