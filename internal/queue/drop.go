package queue

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// DropJobs deletes the jobs' records from before a revision.
func (q *Records) DropJobs(ctx context.Context, before uint64) error {
	return q.purge(ctx, jobsPrefix+"*", before)
}

// DropUploads is DropJobs for the uploads' records.
func (q *Records) DropUploads(ctx context.Context, before uint64) error {
	return q.purge(ctx, uploadsPrefix+">", before)
}

func (q *Records) purge(ctx context.Context, subjects string, before uint64) error {
	if before <= 1 { // which the server reads as no bound
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	return q.stream.Purge(ctx, jetstream.WithPurgeSubject(subjects), jetstream.WithPurgeSequence(before))
}

// Drop deletes the record at one revision, if it is still there.
func (q *Records) Drop(ctx context.Context, revision uint64) error {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	err := q.stream.DeleteMsg(ctx, revision)
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) { // it has run out by itself, or will
		return nil
	}
	return err
}
