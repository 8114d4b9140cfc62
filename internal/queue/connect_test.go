package queue_test

import (
	"errors"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rendergate/rendergate/internal/queue"
)

const anyPort = "127.0.0.1:0"

func embed(t *testing.T, dir string, c *queue.Credentials) *queue.Server {
	s := must(queue.Embed(dir, anyPort, c, quiet))
	t.Cleanup(s.Stop)
	return s
}

func connect(t *testing.T, target queue.Target) (queue.Streams, error) {
	js, err := target.Connect(bounded(t), "test", quiet)
	if err == nil {
		t.Cleanup(js.Conn().Close)
	}
	return queue.Streams{JetStream: js, Log: quiet}, err
}

// foreign starts a server that an operator has set up, without JetStream.
func foreign(t *testing.T, maxPayload int32) queue.Target {
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, MaxPayload: maxPayload, NoSigs: true}))
	s.Start()
	t.Cleanup(s.WaitForShutdown)
	t.Cleanup(s.Shutdown)
	s.ReadyForConnections(patience)
	return new(queue.Credentials).At(s.ClientURL())
}

func TestTheEmbeddedServerAsksForItsTokenAndARefusalIsNotRetried(t *testing.T) {
	right := &queue.Credentials{Token: "right"}
	s := embed(t, t.TempDir(), right)
	for _, target := range []queue.Target{s.Target, right.At(s.URL)} {
		_, err := connect(t, target)
		check(t, err)
	}
	for _, wrong := range []queue.Credentials{{}, {Token: "wrong"}} {
		if _, err := connect(t, wrong.At(s.URL)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("with %q: %v", wrong.Token, err)
		}
	}
}

func TestJobsOutliveTheEmbeddedServer(t *testing.T) {
	dir := t.TempDir()
	first := embed(t, dir, &queue.Credentials{})
	streams := must(connect(t, first.Target))
	must(must(queue.OpenRecords(t.Context(), streams)).WriteJob(t.Context(), queued("j"), 0))
	first.Stop()

	streams = must(connect(t, embed(t, dir, &queue.Credentials{}).Target))
	if must(must(queue.OpenRecords(t.Context(), streams)).ReadJob(t.Context(), "j")) == nil {
		t.Error("the job is lost")
	}
}

func TestAPortThatIsTakenNamesTheFlag(t *testing.T) {
	taken := must(net.Listen("tcp", anyPort))
	defer taken.Close()
	_, err := queue.Embed(t.TempDir(), taken.Addr().String(), &queue.Credentials{}, quiet)
	wantError(t, err, "--nats-listen")
}

func TestAServerThatWillNotDoSaysWhy(t *testing.T) {
	_, err := connect(t, foreign(t, 64<<10))
	wantError(t, err, "max_payload is 65536")
	_, err = queue.OpenRecords(bounded(t), must(connect(t, foreign(t, 1<<20))))
	wantError(t, err, "no JetStream")
}
