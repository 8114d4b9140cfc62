package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	outboxSubject = internal + "outbox"
	// letterKept is how long a letter is tried for: a receiver may be down for a weekend.
	letterKept = 72 * time.Hour
	// letterLent is how long one scheduler may have a letter before another gets it.
	letterLent = 20 * time.Second
)

// Outbox holds letters until some scheduler has delivered them. A delivery is
// short and may be repeated, so unlike jobs these suit a work queue.
type Outbox[T any] struct {
	streams Streams
	stream  jetstream.Stream
}

// OpenOutbox opens the stream, and creates it if need be.
func OpenOutbox[T any](ctx context.Context, streams Streams) (*Outbox[T], error) {
	stream, err := streams.Open(ctx, jetstream.StreamConfig{
		Name:      "RENDERGATE_WEBHOOKS",
		Subjects:  []string{outboxSubject},
		Retention: jetstream.WorkQueuePolicy,
		MaxAge:    letterKept,
	})
	return &Outbox[T]{streams, stream}, err
}

// Post stores a letter.
func (o *Outbox[T]) Post(ctx context.Context, letter *T) error {
	data, err := json.Marshal(document[*T]{firstFormat, letter})
	if err == nil {
		_, err = o.streams.Publish(ctx, outboxSubject, data, jetstream.WithRetryAttempts(LeaderRetries))
	}
	if err != nil {
		return fmt.Errorf("storing a webhook: %w", err)
	}
	return nil
}

// Deliver hands letters to deliver, each in a goroutine of its own, until ctx
// ends. deliver returns when to try again, or 0 if it is done with the letter.
func (o *Outbox[T]) Deliver(ctx context.Context, deliver func(context.Context, *T) time.Duration) {
	var running sync.WaitGroup
	defer running.Wait()
	for ctx.Err() == nil {
		err := o.consume(ctx, func(m jetstream.Msg) {
			running.Go(func() { deliverOne(ctx, m, deliver) })
		})
		o.streams.Log.Debug("reading the webhooks afresh", "because", err)
		_ = Pause(ctx, time.Second)
	}
}

func deliverOne[T any](ctx context.Context, m jetstream.Msg, deliver func(context.Context, *T) time.Duration) {
	again := time.Minute // a later release may be able to read it
	if letter, err := unwrap[*T]("a webhook", m.Data()); err == nil {
		again = deliver(ctx, letter)
	}
	if again == 0 {
		_ = m.Ack() // or else it comes again
	} else {
		_ = m.NakWithDelay(again) // likewise
	}
}

func (o *Outbox[T]) consume(ctx context.Context, take func(jetstream.Msg)) error {
	create, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	consumer, err := o.stream.CreateOrUpdateConsumer(create, jetstream.ConsumerConfig{
		Durable:       "deliver",
		AckWait:       letterLent,
		MaxAckPending: -1, // with a bound, one dead address would delay all the others
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(64), jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		take(m)
	}
}
