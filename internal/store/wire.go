package store

// This file is what Served and the server of Files say to each other.
//
// A request's subject says all but the bytes. A small part travels with its
// request or its answer. A large one travels only while the server has given
// it a turn, so that no number of workers can fill the NATS server's buffers:
//
//	put:  request →   ← "send it"   bytes →   ← stored
//	get:  request →   ← bytes       "got it" →
//	keys: request →   ← page        "more" →  ← page  …  ← nothing
//
// A message that expects an answer has a reply subject, and no other mark.

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// smallPart is the most that travels without a turn. It is enough for most thumbnails, which so take one round trip.
const smallPart = 64 * domain.KiB

type verb string

const (
	verbPut    verb = "put"
	verbGet    verb = "get"
	verbLend   verb = "lend"
	verbDelete verb = "delete"
	verbKeys   verb = "keys"
)

type request struct {
	verb verb
	blob domain.Blob
	part int
	// patience is how long its sender will wait. After that, an answer would only waste a turn.
	patience time.Duration
}

func (r request) large() bool {
	_, size := span(r.blob, r.part, messagePart)
	return size > int64(smallPart)
}

func (r request) subject() string {
	return fmt.Sprintf("%s%s.%d.%d.%d.%s", queue.Files, r.verb, r.blob.Size, r.part, r.patience.Milliseconds(), r.blob.Key)
}

func parseRequest(subject string) (request, error) {
	tokens := strings.Split(strings.TrimPrefix(subject, queue.Files), ".")
	if len(tokens) != 5 {
		return request{}, fmt.Errorf("%s is not a request", subject)
	}
	size, badSize := strconv.ParseUint(tokens[1], 10, 62)
	part, badPart := strconv.ParseUint(tokens[2], 10, 31)
	patience, badPatience := strconv.ParseUint(tokens[3], 10, 31)
	r := request{
		verb:     verb(tokens[0]),
		blob:     domain.Blob{Key: tokens[4], Size: domain.Bytes(size)},
		part:     int(part),
		patience: time.Duration(patience) * time.Millisecond,
	}
	if _, size := span(r.blob, r.part, messagePart); size < 0 {
		return r, fmt.Errorf("a blob of %d bytes has no part %d", r.blob.Size, r.part)
	}
	return r, errors.Join(badSize, badPart, badPatience)
}

// An answer that is an error has this header, with one of the kinds, and its text as the body.
const (
	errorHeader = "Rendergate-Error"

	kindMissing = "missing"
	kindFull    = "full"
	kindOther   = "other"
)

func errorAnswer(subject string, err error) *nats.Msg {
	kind := kindOther
	switch {
	case errors.Is(err, ErrNotFound):
		kind = kindMissing
	case queue.Full(err):
		kind = kindFull
	}
	return &nats.Msg{Subject: subject, Header: nats.Header{errorHeader: {kind}}, Data: []byte(err.Error())}
}

// exchange sends a message, and returns the other side's next one or its error.
func exchange(ctx context.Context, nc *nats.Conn, subject string, data []byte) (*nats.Msg, error) {
	m, err := nc.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	switch m.Header.Get(errorHeader) {
	case "":
		return m, nil
	case kindMissing:
		return nil, ErrNotFound
	case kindFull:
		return nil, fmt.Errorf("the scheduler's disk: %w", syscall.ENOSPC)
	default:
		return nil, fmt.Errorf("the scheduler that keeps the files: %s", m.Data)
	}
}

// connectBeside opens a second connection to nc's server, which closes when nc does.
// Blobs travel on that, so that no report, order or renewal of the lease queues behind them.
func connectBeside(nc *nats.Conn) (*nats.Conn, error) {
	options := nc.Opts
	options.Name += " blobs"
	options.RetryOnFailedConnect = true
	options.DisconnectedErrCB = nil // the first connection logs those
	options.ReconnectedCB = nil
	options.ClosedCB = nil
	second, err := options.Connect()
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS for models and pictures: %w", err)
	}
	closed := nc.StatusChanged(nats.CLOSED)
	go func() {
		if !nc.IsClosed() {
			<-closed
		}
		second.Close()
	}()
	return second, nil
}
