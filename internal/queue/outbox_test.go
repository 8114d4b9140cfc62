package queue_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
)

const outboxStream = "RENDERGATE_WEBHOOKS"

func openOutbox(t *testing.T, streams queue.Streams, letters ...string) *queue.Outbox[string] {
	outbox := must(queue.OpenOutbox[string](t.Context(), streams))
	for _, letter := range letters {
		check(t, outbox.Post(t.Context(), &letter))
	}
	return outbox
}

func waitForLetters(t *testing.T, streams queue.Streams, left uint64) {
	t.Helper()
	waitFor(t, "letters to be done with", func() bool { return streamInfo(t, streams, outboxStream).State.Msgs == left })
}

func TestALetterComesAgainWhenAskedUntilItIsDoneWith(t *testing.T) {
	const pause = 100 * time.Millisecond
	streams := queuetest.Streams(t)
	outbox := openOutbox(t, streams, "hello")
	tries := make(chan time.Time, 10)
	var count atomic.Int64
	background(t, func(ctx context.Context) {
		outbox.Deliver(ctx, func(_ context.Context, letter *string) time.Duration {
			tries <- time.Now()
			if *letter != "hello" {
				t.Errorf("got %q", *letter)
			}
			if count.Add(1) == 1 {
				return pause
			}
			return 0
		})
	})
	first, second := receive(t, tries), receive(t, tries)
	if gap := second.Sub(first); gap < pause || gap > 15*time.Second { // by then it would come unasked
		t.Errorf("it came again after %v", gap)
	}
	waitForLetters(t, streams, 0)
}

func TestASlowDeliveryDelaysNoOtherAndIsWaitedFor(t *testing.T) {
	streams := queuetest.Streams(t)
	outbox := openOutbox(t, streams, "slow", "quick")
	var ended atomic.Bool
	stop := background(t, func(ctx context.Context) {
		outbox.Deliver(ctx, func(ctx context.Context, letter *string) time.Duration {
			if *letter == "quick" {
				return 0
			}
			<-ctx.Done()
			time.Sleep(50 * time.Millisecond) // it is slow to stop, too
			ended.Store(true)
			return time.Millisecond
		})
	})
	waitForLetters(t, streams, 1)
	stop()
	if !ended.Load() {
		t.Error("Deliver returned while a delivery ran")
	}

	taken := make(chan string, 10)
	successor := openOutbox(t, streams)
	background(t, func(ctx context.Context) {
		successor.Deliver(ctx, func(_ context.Context, letter *string) time.Duration {
			taken <- *letter
			return 0
		})
	})
	if got := receive(t, taken); got != "slow" {
		t.Errorf("the next scheduler got %q", got)
	}
}

func TestALetterOfALaterFormatIsLeftForALaterRelease(t *testing.T) {
	streams := queuetest.Streams(t)
	openOutbox(t, streams)
	must(streams.Publish(t.Context(), "rendergate.internal.outbox", []byte(`{"format":3,"value":"later"}`)))
	answers := must(streams.Conn().SubscribeSync("$JS.ACK.>"))
	outbox := openOutbox(t, streams)
	background(t, func(ctx context.Context) {
		outbox.Deliver(ctx, func(_ context.Context, letter *string) time.Duration {
			t.Errorf("it delivered %q", *letter)
			return 0
		})
	})
	if answer := string(must(answers.NextMsg(patience)).Data); !strings.HasPrefix(answer, "-NAK") {
		t.Errorf("the server was told %q", answer)
	}
}

func TestALetterThatWasNotStoredIsAnError(t *testing.T) {
	streams := queuetest.Streams(t)
	streams.JetStream = &unreliable{JetStream: streams.JetStream, mishaps: []mishap{failing(errNoRoom)}}
	if err := openOutbox(t, streams).Post(t.Context(), new("hello")); !queue.Full(err) {
		t.Errorf("got %v", err)
	}
}
