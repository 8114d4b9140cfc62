package queue

import (
	"context"
	"encoding/json"
)

const sealSubject = records + "format"

// Seal stores an empty record in the latest format. A scheduler that cannot read
// that stops when it follows the stream, whether it is running or starting.
func (q *Records) Seal(ctx context.Context) error {
	data, err := json.Marshal(Record{Format: Format})
	if err == nil {
		_, err = q.js.Publish(ctx, sealSubject, data)
	}
	return err
}

// Sealed reports whether a release of this format has called Seal.
func (q *Records) Sealed(ctx context.Context) (bool, error) {
	r, err := q.read(ctx, sealSubject)
	return r.Format == Format, err
}

// Issued returns the highest revision that any record has had.
func (q *Records) Issued(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	stream, err := q.js.Stream(ctx, recordsStream) // Info would change a shared handle
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}
