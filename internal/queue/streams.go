package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Streams opens streams, and creates those that are missing.
type Streams struct {
	jetstream.JetStream
	// Replicas is for new ones. 0 is three on a cluster, and otherwise one.
	Replicas int
	Log      *slog.Logger
	// Health, unless it is nil, watches every stream that is opened, and every write.
	Health *Health
}

// Open waits for a cluster that is still forming, or is electing a leader.
func (s Streams) Open(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Replicas = s.Replicas
	if s.Replicas == 0 && s.Conn().ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	for {
		stream, err := s.findOrCreate(ctx, config)
		if err == nil {
			s.Health.watch(config.Name, func(ctx context.Context) error { return purgeNothing(ctx, stream) })
			return stream, nil
		}
		if errors.Is(err, nats.ErrNoResponders) && s.Conn().ConnectedClusterName() == "" {
			return nil, errors.New("the NATS server has no JetStream; start it with -js")
		}
		if refusal, refused := errors.AsType[*jetstream.APIError](err); refused && !stillForming(refusal) {
			return nil, fmt.Errorf("opening the stream %s: %w", config.Name, err)
		}
		if ctx.Err() == nil {
			s.Log.Warn("waiting for JetStream", "stream", config.Name, "replicas", config.Replicas, "error", err)
		}
		if err := Pause(ctx, 500*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s Streams) findOrCreate(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	stream, err := s.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return s.watched(s.CreateStream(ctx, config))
	}
	return stream, err
}

func stillForming(e *jetstream.APIError) bool {
	return e.ErrorCode == noPeers || e.ErrorCode == noLeader || e.ErrorCode == offline
}

// openBucket makes the stream itself, because the library's would allow direct
// gets, which a replica may answer with an old version.
func (s Streams) openBucket(
	ctx context.Context, name string, versions int64, ttl time.Duration,
) (jetstream.KeyValue, jetstream.Stream, error) {
	stream, err := s.Open(ctx, jetstream.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{"$KV." + name + ".>"},
		MaxMsgsPerSubject: versions,
		MaxAge:            ttl,
		AllowRollup:       true,
		DenyDelete:        true,
		Discard:           jetstream.DiscardNew,
	})
	if err != nil {
		return nil, nil, err
	}
	for {
		// Just after it is made, a server that has not heard of it may answer.
		kv, err := s.KeyValue(ctx, name)
		unheardOf := errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, context.DeadlineExceeded)
		if !unheardOf || Pause(ctx, 200*time.Millisecond) != nil {
			return kv, stream, err
		}
	}
}

// Errors of the server that the library has no names for.
const (
	accountFull jetstream.ErrorCode = 10002
	noPeers     jetstream.ErrorCode = 10005
	noLeader    jetstream.ErrorCode = 10008
	serverFull  jetstream.ErrorCode = 10023
	diskFull    jetstream.ErrorCode = 10047
	offline     jetstream.ErrorCode = 10118
)

// Full reports whether an error means that there is no room to write.
func Full(err error) bool {
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		code := refusal.ErrorCode
		return code == accountFull || code == serverFull || code == diskFull ||
			strings.Contains(refusal.Description, syscall.ENOSPC.Error()) || strings.Contains(refusal.Description, "maximum bytes")
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
