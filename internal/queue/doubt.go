package queue

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrInDoubt is wrapped by the error of a write that got no answer. It may have
// been stored, or may yet be.
var ErrInDoubt = errors.New("the write may have been stored")

// unanswered reports whether a try that failed may have reached its stream.
func unanswered(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	unsent := errors.Is(err, ErrUnwritable) || errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrMaxPayload)
	return !refused && !unsent && !errors.Is(err, jetstream.ErrNoStreamResponse)
}

// failedWrite returns the error of a write that is given up.
func failedWrite(subject string, last error, inDoubt bool) error {
	if inDoubt {
		return fmt.Errorf("writing %s: %w; %w", subject, last, ErrInDoubt)
	}
	return fmt.Errorf("writing %s: %w", subject, last)
}
