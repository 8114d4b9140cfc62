package store

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

const streamName = "RENDERGATE_BLOBS"

// JetStream keeps each part as one message of a stream.
//
// The library's object store takes a second synced write for every object and a
// consumer for every get, and on a cluster may not find an object that was just put.
type JetStream struct {
	js     jetstream.JetStream
	stream atomic.Pointer[jetstream.Stream]
}

// directPatience leaves most of the guard's default stall for asking the leader.
const directPatience = 500 * time.Millisecond

// OnJetStream returns the backend. Its stream is looked up on first use.
func OnJetStream(js jetstream.JetStream) *JetStream { return &JetStream{js: js} }

// CreateOnJetStream also makes sure that the stream exists.
func CreateOnJetStream(ctx context.Context, streams queue.Streams) (*JetStream, error) {
	_, err := streams.Open(ctx, jetstream.StreamConfig{
		Name:              streamName,
		Subjects:          []string{queue.Blobs + "*.*"},
		MaxMsgsPerSubject: 1,
		AllowDirect:       true,
		Discard:           jetstream.DiscardNew,
	})
	return OnJetStream(streams), err
}

func (b *JetStream) open(ctx context.Context) (jetstream.Stream, error) {
	if known := b.stream.Load(); known != nil {
		return *known, nil
	}
	stream, err := b.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	b.stream.Store(&stream)
	return stream, nil
}

func subject(key string, part int) string { return queue.Blobs + key + "." + strconv.Itoa(part) }

func allParts(key string) string { return queue.Blobs + key + ".*" }

// PartSize implements Backend.
func (*JetStream) PartSize() domain.Bytes { return messagePart }

// Put implements Backend.
func (b *JetStream) Put(ctx context.Context, blob domain.Blob, part int, data []byte) error {
	_, err := b.js.Publish(ctx, subject(blob.Key, part), data, jetstream.WithRetryAttempts(queue.LeaderRetries))
	return err
}

// Get implements Backend.
func (b *JetStream) Get(ctx context.Context, blob domain.Blob, part int, _ []byte) ([]byte, error) {
	m, err := b.latest(ctx, subject(blob.Key, part))
	return m.Data, err
}

// message is a part as the stream has it.
type message struct {
	Subject string    `json:"subject"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
}

// latest returns the last message on a subject. Direct gets are much faster, but may come
// from a replica that lags or hangs. Parts never change, so only a miss needs the leader.
func (b *JetStream) latest(ctx context.Context, subject string) (message, error) {
	stream, err := b.open(ctx)
	if err != nil {
		return message{}, err
	}
	soon, cancel := context.WithTimeout(ctx, directPatience)
	defer cancel()
	if m, err := stream.GetLastMsgForSubject(soon, subject); err == nil {
		return message{Subject: m.Subject, Data: m.Data, Time: m.Time}, nil
	}
	answer, err := b.askLeader(ctx, "MSG.GET", map[string]any{"last_by_subj": subject})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return message{}, ErrNotFound
	}
	return answer.Message, err
}

// leadersAnswer has the fields that we read of both kinds of answer.
type leadersAnswer struct {
	Error   *jetstream.APIError   `json:"error"`
	Message message               `json:"message"`
	State   jetstream.StreamState `json:"state"`
	// Total counts the subjects on all pages.
	Total int `json:"total"`
}

// askLeader calls JetStream's API itself. The library has no way to get a message
// from the leader of a stream that allows direct gets, nor to list one page of subjects.
func (b *JetStream) askLeader(ctx context.Context, call string, request map[string]any) (answer leadersAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, listingPatience) // an answer is lost when the server restarts
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	reply, err := b.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM."+call+"."+streamName, body)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return answer, err
	}
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, nil
}

// Keys implements Backend. It has one of the server's pages at a time, which are of 100,000
// keys. The oldest come first, since they are the cheapest to delete from a stream.
func (b *JetStream) Keys(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for offset := 0; ; {
			page, err := b.askLeader(ctx, "INFO", map[string]any{"subjects_filter": subject("*", 0), "offset": offset})
			if err != nil {
				yield("", err)
				return
			}
			names := slices.Sorted(maps.Keys(page.State.Subjects))
			offset += len(names)
			last := len(names) == 0 || offset >= page.Total
			for _, name := range names {
				if !yield(strings.TrimSuffix(strings.TrimPrefix(name, queue.Blobs), ".0"), nil) {
					return
				}
			}
			if last {
				return
			}
		}
	}
}

// Delete implements Backend.
func (b *JetStream) Delete(ctx context.Context, key string) error {
	stream, err := b.open(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(allParts(key)))
}
