package natsapi

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/edge"
	"github.com/rendergate/rendergate/internal/frontend/door/doortest"
)

// examples has a good request for each endpoint but upload, which takes several.
var examples = []struct {
	subject, calls string
	kind           edge.Kind
}{
	{"submit.shop%2Eeu", "submit shop.eu; await 5s", edge.Uploads},
	{"status.shop%2Eeu.J", "get shop.eu J; await 5s", edge.Others},
	{"cancel.shop%2Eeu.J", "cancel shop.eu J", edge.Others},
	{"result.shop%2Eeu.J", "get shop.eu J; await 5s; write view0", edge.Images},
}

func TestEverySubjectAsksTheSchedulerWhatItWasAskedAndGivesUpItsSeat(t *testing.T) {
	d := withStub(t, oneSeat)
	for _, e := range examples {
		d.Ask(e.subject, []byte("a body"), "wait", "5s").Want(t, 200).WantHeaders(t, micro.ErrorHeader, "")
		d.WantCalls(e.calls)
		d.awaitIdle(t)
	}
}

func TestAFaultIsAServiceErrorThatIsNotShownInFull(t *testing.T) {
	d := withStub(t, "{}")
	d.Play(doortest.Script{Fault: errors.New("open /secret/path")})
	for _, e := range examples {
		got := d.Ask(e.subject, nil).Want(t, 503)
		got.WantHeaders(t, micro.ErrorHeader, "unavailable", micro.ErrorCodeHeader, "503", "Retry-After", "2")
		if bytes.Contains(got.Body, []byte("secret")) {
			t.Errorf("got %s", got.Body)
		}
	}
}

func TestTheServiceCanBeDiscovered(t *testing.T) {
	d := withStub(t, "{}")
	reply, err := d.Conn.Request("$SRV.INFO.rendergate", nil, doortest.Patience)
	check(t, err)
	if len(doortest.Decode[micro.Info](t, reply.Data).Endpoints) != 5 {
		t.Errorf("%s", reply.Data)
	}
}

func TestATenantHasOneSpelling(t *testing.T) {
	d := withStub(t, "{}")
	for _, token := range []string{"shop.eu", "shop%2eeu", "%73hop", "shop%", "%00", strings.Repeat("x", 300)} {
		d.Ask("submit."+token, nil).Want(t, 400, "bad_request").WantHeaders(t, "Retry-After", "")
	}
	d.WantCalls("")
}

func TestKeysCloseTheDoorUnlessThePolicyOpensIt(t *testing.T) {
	d := withStub(t, doortest.Keys("ops"))
	for _, subject := range []string{"submit.a", "upload.a", "status.a.J", "cancel.a.J", "result.a.J"} {
		d.Ask(subject, nil).Want(t, 403, "nats_door")
	}
	d.WantCalls("")
	d.Apply(doortest.Keys("ops") + "nats_door: true")
	d.Ask("submit.a", nil).Want(t, 200)
}

func TestARequestIsIgnoredIfItsAnswerWouldGoToASubjectOfOurs(t *testing.T) {
	d := withStub(t, "{}")
	for _, replyTo := range []string{"rendergate.internal.record.job.forged", "$KV.forged"} {
		overheard, err := d.SubscribeSync(replyTo)
		check(t, err)
		check(t, d.PublishRequest("rendergate.cancel.a.J", replyTo, nil))
		check(t, d.PublishRequest(chunkSubject("a", d.door.replica, "none"), replyTo, nil))
		// Each subscription takes its messages in order, so these come after.
		d.Ask("cancel.b.J", nil).Want(t, 200)
		d.Ask(chunkSubject("a", d.door.replica, "none"), nil).Want(t, 404)
		d.awaitIdle(t)
		d.WantCalls("cancel b J")
		if n, _, _ := overheard.Pending(); n > 0 {
			t.Errorf("%d answers went to %s", n, replyTo)
		}
	}
}

func TestARequestThatWantsNoAnswerIsStillDone(t *testing.T) {
	d := withStub(t, "{}")
	check(t, d.Publish("rendergate.submit.a", nil))
	doortest.Eventually(t, "it is submitted", func() bool { return d.Calls() == "submit a" })
}

func TestHeadersAreOptionsInAnyCaseButThoseOfGatewaysAreNot(t *testing.T) {
	d := withStub(t, "{}")
	d.Ask("submit.a", []byte("model"),
		"width", "48",
		"HEIGHT", "40",
		"label", "a:1",
		"Label", "b:2",
		"idempotency-key", "k",
		api.HeaderTriangles, "12",
		"Nats-Request-Info", "{}",
		"traceparent", "00",
		"baggage", "x",
	).Want(t, 200)
	r, body := d.Request()
	if view := r.Options.Views[0]; view.Width != 48 || view.Height != 40 || len(r.Options.Labels) != 2 {
		t.Errorf("the options are %+v", r.Options)
	}
	if string(body) != "model" || r.Length != 5 || r.Key != "k" || r.Declared.Drawn.Triangles != 12 || r.Edge == nil {
		t.Errorf("the scheduler was given %+v with %q", r, body)
	}
	d.Ask("submit.a", nil, "widht", "48").Want(t, 400, "widht")
	d.Ask("submit.a", nil, api.HeaderTriangles, "many").Want(t, 400, api.HeaderTriangles)
}

func TestEverySubjectCountsAgainstTheLimitsOfItsKind(t *testing.T) {
	d := withStub(t, "{}")
	for i, e := range examples {
		// A tenant stands in for the address, which NATS does not show.
		d.Apply(fmt.Sprintf("edge: {limits: [{name: l%d, key: address, applies_to: %s, algorithm: token_bucket, rate: 1/h}]}", i, e.kind))
		d.Ask(e.subject, nil).Want(t, 200).WantHeaders(t,
			"RateLimit", fmt.Sprintf(`"l%d";r=0;t=3600`, i),
			"RateLimit-Policy", fmt.Sprintf(`"l%d";q=1;w=3600`, i),
		)
		d.Ask(e.subject, nil).Want(t, 429, "rate_limited")
		if e.kind == edge.Uploads {
			d.Ask("upload.shop%2Eeu", nil).Want(t, 429)
		}
		d.Ask(strings.Replace(e.subject, "shop", "other", 1), nil).Want(t, 200)
	}
}

func TestOnlyASubmissionThatIsTurnedAwayIsCountedAndGetsAPlaceholder(t *testing.T) {
	d := withStub(t, "edge: {limits: [{name: all, key: server, algorithm: token_bucket, rate: 1/h}]}")
	d.Ask("cancel.a.J", nil).Want(t, 200)
	d.Ask("cancel.a.J", nil).Want(t, 503, "server_limit")
	d.WantCalls("cancel a J")
	d.Ask("submit.a", nil, "width", "9").Want(t, 503, "server_limit", "data:image/png;base64,")
	d.WantCalls(`turned away "a" server_limit "width=9"; placeholder "" 262144`)
	d.Ask("submit.a", nil, "widht", "9").Want(t, 503, "server_limit")
	d.WantCalls(`turned away "a" server_limit "widht=9"`)
}

// beginWait returns once a request waits for a job that never ends.
func (d stubbed) beginWait(t *testing.T, subject string) (await func() doortest.Answer) {
	d.Play(doortest.Script{State: api.Queued})
	await = d.Send(subject, make([]byte, 100_000), "wait", "10m")
	doortest.Eventually(t, "it waits", func() bool { return strings.Contains(d.Calls(), "await") })
	return await
}

func TestARequestThatWaitsKeepsNoRoomForItsBody(t *testing.T) {
	d := withStub(t, "{}")
	for i, subject := range []string{"submit.a", "status.a.J", "result.a.J"} {
		d.beginWait(t, subject)
		d.awaitRoom(t, int64(i+1))
	}
}

func TestClosingWaitsForTheRequestsInHand(t *testing.T) {
	d := withStub(t, "{}")
	await := d.beginWait(t, "submit.a")
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.close()
	}()
	doortest.Eventually(t, "nobody answers new requests", func() bool {
		_, err := d.Conn.Request("rendergate.cancel.a.J", nil, 20*time.Millisecond)
		return errors.Is(err, nats.ErrNoResponders)
	})
	select {
	case <-closed:
		t.Error("the door closed with a request in hand")
	default:
	}
	d.giveUp()
	await().Want(t, 202, `"queued"`)
	awaitClosed(t, "the door has closed", closed)
}

func TestEachRequestGoesToOneReplicaAndItsChunksFollow(t *testing.T) {
	first := withStub(t, "{}")
	second := openOn(t, first.broker, first.Stub)
	const uploads = 20
	for range uploads {
		first.Upload("a", []byte("model")).Want(t, 201)
	}
	second.awaitIdle(t)
	if n := strings.Count(first.Calls(), "store"); n != uploads {
		t.Errorf("%d uploads were taken %d times", uploads, n)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func TestAPictureLargerThanAMessageComesInPieces(t *testing.T) {
	d := withStub(t, "{}")
	piece := d.door.piece()
	for size, pieces := range map[int]int{piece: 1, piece + 1: 2, 2*piece + 7: 3} {
		picture := noise(size)
		d.Play(doortest.Script{State: api.Done, Pictures: [][]byte{{1}, picture}})
		var joined []byte
		offset := "0"
		for range pieces - 1 {
			got := d.Ask("result.a.J", nil, "view", "1", "offset", offset).Want(t, 206)
			joined = append(joined, got.Body...)
			offset = got.Get(api.HeaderNextOffset)
		}
		last := d.Ask("result.a.J", nil, "view", "1", "offset", offset).Want(t, 200)
		last.WantHeaders(t, api.HeaderNextOffset, "", "Content-Type", "image/png", api.HeaderRenderer, "gl", api.HeaderResult, "rendered")
		if !bytes.Equal(append(joined, last.Body...), picture) {
			t.Errorf("got %d and %d bytes of %d", len(joined), len(last.Body), size)
		}
		d.Ask("result.a.J", nil, "view", "1", "offset", strconv.Itoa(size)).Want(t, 400, "below the picture's")
	}
}

func TestAPictureThatCannotBeHadIsExplained(t *testing.T) {
	d := withStub(t, "{}")
	d.Ask("result.a.J", nil, "offset", "-1").Want(t, 400, "header offset")
	d.Ask("result.a.J", nil, "view", "first").Want(t, 400, "header view")
	d.Ask("result.a.J", nil, "view", "1").Want(t, 404, "has 1 views")
	d.Play(doortest.Script{State: api.Done, Pictures: [][]byte{noise(9)}, PictureFault: errors.New("lost"), FaultAfter: 5})
	d.Ask("result.a.J", nil).Want(t, 503)
}

func TestAPictureWaitsForItsDownloadLimit(t *testing.T) {
	d := withStub(t, "edge: {limits: [{name: slow, key: tenant, algorithm: download, speed: 1KiB}]}")
	d.Play(doortest.Script{State: api.Done, Pictures: [][]byte{noise(500_000)}})
	d.giveUp()
	d.Ask("result.a.J", nil).Want(t, 503, "a limit held it back")
}

func TestAModelLargerThanAMessageGoesInChunks(t *testing.T) {
	d := withStub(t, "{}")
	model := noise(3 << 20)
	d.Upload("shop%2Eeu", model, "pin", "true").Want(t, 201, doortest.Hash)
	d.WantCalls("store shop.eu pin=true")
	if r, body := d.Request(); !bytes.Equal(body, model) || r.Length != -1 || r.Edge == nil {
		t.Errorf("the scheduler read %d bytes of %d, with the length %d", len(body), len(model), r.Length)
	}
	d.Play(doortest.Script{Known: true})
	d.Upload("a", model[:9]).Want(t, 200)
	d.WantCalls("store a pin=false")
}

func TestAnUploadBeginsWithoutABody(t *testing.T) {
	d := withStub(t, "{}")
	d.Ask("upload.a", []byte("glTF")).Want(t, 400, "takes no body")
	d.Ask("upload.a", nil, "pin", "maybe").Want(t, 400, "pin")
	d.WantCalls("")
}

func TestAChunkOutOfPlaceEndsItsUpload(t *testing.T) {
	d := withStub(t, "{}")
	to := d.BeginUpload("shop%2Eeu")
	if !strings.HasPrefix(to.Subject, "rendergate.chunk.shop%2Eeu.") {
		t.Errorf("a permission on the tenant's chunks does not cover %s", to.Subject)
	}
	d.Ask(strings.Replace(to.Subject, "shop", "other", 1), []byte("glTF")).Want(t, 404)
	d.Ask(to.Subject, []byte("glTF"), "offset", "4").Want(t, 400, "offset: 0")

	to = d.BeginUpload("a")
	d.Ask(to.Subject, []byte("glTF")).Want(t, 204)
	d.Ask(to.Subject, []byte("glTF")).Want(t, 400, "offset: 4")
	d.awaitIdle(t)
	d.Ask(to.Subject, nil, "offset", "4").Want(t, 404, "no such upload")
}

func TestAChunkThatComesTooSoonIsRefused(t *testing.T) {
	d := withStub(t, "{}")
	subject := chunkSubject("a", d.door.replica, "busy")
	u := &upload{chunks: make(chan *call, 1), current: &call{}}
	d.door.addUpload(subject, u)
	first := d.Send(subject, []byte("first"))
	d.Ask(subject, []byte("second")).Want(t, 400, "only after the last")
	u.close()
	first().Want(t, 404, "it has ended")
}

func TestAnUploadThatIsRefusedAtOnceTellsItsFirstChunk(t *testing.T) {
	d := withStub(t, "{}")
	d.Play(doortest.Script{Fault: domain.Because(api.CodeStorageFull, "full")})
	d.Ask(d.BeginUpload("a").Subject, []byte("glTF")).Want(t, 503, "storage_full")
}

func TestAnUploadThatStallsIsForgotten(t *testing.T) {
	d := withStub(t, "edge: {stall_timeout: 1s}")
	to := d.BeginUpload("a")
	d.awaitIdle(t)
	d.Ask(to.Subject, []byte("glTF")).Want(t, 404, "stalled")
}
