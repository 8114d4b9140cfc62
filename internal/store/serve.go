package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// largeAtOnce is the number of turns. It keeps 16 MiB on the way, which fills a link of 10 Gbit/s with 13 ms of delay.
	largeAtOnce = 32
	// smallAtOnce lets small files share the disk's syncs. They have turns of their own, so as not to wait for large ones.
	smallAtOnce = 32
	// mostWaiting bounds the memory of the requests in hand. Each counts as its bytes and a goroutine's stack.
	mostWaiting, requestCost = int64(32 * domain.MiB), int64(8 * domain.KiB)
	// pageSize makes a page of about a thousand keys.
	pageSize = 27 * domain.KiB
	// pagePatience is how long a collector may take to delete those, and to ask for more.
	pagePatience = time.Minute
)

var errBusy = errors.New("it has too many requests in hand")

// partBuffers spares the garbage collector half a mebibyte for each large part that is served.
var partBuffers = sync.Pool{New: func() any { return new([messagePart]byte) }}

// server answers for Files. wire.go has the protocol.
type server struct {
	files                 *Files
	nc                    *nats.Conn
	waiting, large, small *semaphore.Weighted
}

// Serve answers the requests of other processes' Served, until stop is called.
func (f *Files) Serve() (stop func(), err error) { return newServer(f).start() }

func newServer(f *Files) *server {
	return &server{
		files:   f,
		nc:      f.nc,
		waiting: semaphore.NewWeighted(mostWaiting),
		large:   semaphore.NewWeighted(largeAtOnce),
		small:   semaphore.NewWeighted(smallAtOnce),
	}
}

func (s *server) start() (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	sub, err := s.nc.Subscribe(queue.Files+">", func(m *nats.Msg) { s.accept(ctx, m) })
	if err != nil {
		cancel()
		return nil, fmt.Errorf("serving the files: %w", err)
	}
	_ = s.nc.FlushTimeout(time.Second) // a request that comes too early is repeated
	return func() {
		_ = sub.Unsubscribe() // it fails only if there is nothing to undo
		cancel()
		_ = s.waiting.Acquire(context.Background(), mostWaiting) // which waits for the requests in hand
	}, nil
}

// accept never waits, so that the library's own queue stays empty.
func (s *server) accept(ctx context.Context, m *nats.Msg) {
	r, err := parseRequest(m.Subject)
	if err != nil {
		s.refuse(m, err)
		return
	}
	cost := requestCost + int64(len(m.Data))
	if !s.waiting.TryAcquire(cost) {
		s.refuse(m, errBusy)
		return
	}
	go func() {
		defer s.waiting.Release(cost)
		if r.verb == verbKeys {
			s.list(ctx, m)
		} else {
			s.serve(ctx, r, m)
		}
	}()
}

// refuse and finish drop an answer that cannot be sent. Its caller gives up waiting, and asks again.
func (s *server) refuse(m *nats.Msg, err error) { _ = s.nc.PublishMsg(errorAnswer(m.Reply, err)) }

func (s *server) finish(m *nats.Msg, data []byte, err error) {
	if err != nil {
		s.refuse(m, err)
		return
	}
	_ = s.nc.Publish(m.Reply, data)
}

func (s *server) serve(ctx context.Context, r request, m *nats.Msg) {
	ctx, cancel := context.WithTimeout(ctx, min(r.patience, unguarded))
	defer cancel()
	turns := s.small
	if r.large() {
		turns = s.large
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		s.refuse(m, errBusy)
		return
	}
	defer turns.Release(1)
	switch r.verb {
	case verbPut:
		s.put(ctx, r, m)
	case verbGet:
		s.get(ctx, r, m)
	case verbLend:
		s.finish(m, nil, s.files.lendPart(ctx, r.blob, r.part))
	case verbDelete:
		s.finish(m, nil, s.files.Delete(ctx, r.blob.Key))
	default:
		s.refuse(m, fmt.Errorf("%q is no verb", r.verb))
	}
}

func (s *server) put(ctx context.Context, r request, m *nats.Msg) {
	if r.large() {
		bytes, err := exchange(ctx, s.nc, m.Reply, nil)
		if err != nil { // its sender has gone
			return
		}
		m = bytes
	}
	s.finish(m, nil, s.files.Put(ctx, r.blob, r.part, m.Data))
}

func (s *server) get(ctx context.Context, r request, m *nats.Msg) {
	var buffer []byte
	if r.large() {
		pooled := partBuffers.Get().(*[messagePart]byte)
		defer partBuffers.Put(pooled)
		buffer = pooled[:]
	}
	data, err := s.files.Get(ctx, r.blob, r.part, buffer)
	if err != nil || !r.large() {
		s.finish(m, data, err)
		return
	}
	_, _ = exchange(ctx, s.nc, m.Reply, data) // the turn lasts until the bytes have arrived
}

func (s *server) list(ctx context.Context, m *nats.Msg) {
	var page []byte
	for key, err := range s.files.Keys(ctx) {
		if err != nil {
			s.refuse(m, err)
			return
		}
		page = append(append(page, key...), '\n')
		if len(page) < int(pageSize) {
			continue
		}
		soon, cancel := context.WithTimeout(ctx, pagePatience)
		m, err = exchange(soon, s.nc, m.Reply, page)
		cancel()
		if err != nil { // the collector has given up
			return
		}
		page = page[:0]
	}
	s.finish(m, page, nil)
}
