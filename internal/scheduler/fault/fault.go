// Package fault says what a caller is told when something goes wrong.
//
// A refusal is a *domain.Reason, and is passed on as it is. Any other error, and
// any panic, is a fault of ours: it is logged in full and shown only in outline,
// since its text may name hosts and paths.
package fault

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// retry is how long a caller should wait after a fault of ours, whose end cannot be forecast.
const retry = 2 * time.Second

// fullRetry leaves time for an operator or for retention to free some space.
const fullRetry = 30 * time.Second

// StorageFull is the refusal of new work for lack of space.
func StorageFull() *domain.Reason {
	why := domain.Because(api.CodeStorageFull, "the scheduler's disk or its storage is full, so it takes no new work; accepted jobs are safe")
	return why.After(fullRetry)
}

// Explain turns any error into what the caller is told.
func Explain(log *slog.Logger, err error) *domain.Reason {
	if why, ok := errors.AsType[*domain.Reason](err); ok {
		return why
	}
	if !errors.Is(err, context.Canceled) && !errors.Is(err, queue.ErrUnwritable) { // which is logged once, when it begins
		log.Error("a request failed", "error", err)
	}
	if queue.Full(err) {
		return StorageFull()
	}
	return domain.Because(api.CodeUnavailable, "the scheduler cannot reach or write to its storage; its log has the cause").After(retry)
}

// Recovered logs a request's panic, and returns what the caller is told. Call it
// from the deferred function that recovered, while the stack still shows the cause.
//
// The server goes on afterwards, so whatever a request takes (a lock, a
// semaphore, a key, a file) it must give back in a defer.
func Recovered(log *slog.Logger, value any) *domain.Reason {
	log.Error("a request panicked", "panic", value, "stack", string(debug.Stack()))
	why := domain.Because(api.CodeUnavailable, "the scheduler failed on this request; its log has the cause")
	return why.After(retry)
}

// Contain runs part of a request, and returns a panic in it as a *domain.Reason.
func Contain(log *slog.Logger, work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Recovered(log, value)
		}
	}()
	return work()
}
