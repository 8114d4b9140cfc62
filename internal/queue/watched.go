package queue

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Publish is the library's, under the eye of s.Health.
func (s Streams) Publish(
	ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt,
) (ack *jetstream.PubAck, err error) {
	err = s.Health.write(func() error {
		ack, err = s.JetStream.Publish(ctx, subject, data, options...)
		return err
	})
	return ack, err
}

// PublishMsg is too.
func (s Streams) PublishMsg(ctx context.Context, m *nats.Msg, options ...jetstream.PublishOpt) (ack *jetstream.PubAck, err error) {
	err = s.Health.write(func() error {
		ack, err = s.JetStream.PublishMsg(ctx, m, options...)
		return err
	})
	return ack, err
}

// Stream is the library's, but its purges keep away from a full disk.
func (s Streams) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	return s.watched(s.JetStream.Stream(ctx, name))
}

func (s Streams) watched(stream jetstream.Stream, err error) (jetstream.Stream, error) {
	if err != nil || s.Health == nil {
		return stream, err
	}
	return watchedStream{Stream: stream, health: s.Health}, nil
}

type watchedStream struct {
	jetstream.Stream
	health *Health
}

// Purge needs room, to write down what it deletes. Without any, the server deadlocks.
// It is allowed while other writes are refused, since it may be what ends that.
func (s watchedStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	if err := s.health.room(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	return s.Stream.Purge(ctx, options...)
}
