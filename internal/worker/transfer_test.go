package worker

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
	"github.com/rendergate/rendergate/internal/store"
)

func TestAModelThatWasCollectedIsNotBlamed(t *testing.T) {
	h := withCommand(t).run()
	job := h.job(taking(gib), gib)
	job.Model = store.Name(job.Model.Size)
	wantReason(t, h.do(job, domain.ClusterFault), api.CodeClusterFault, "fetching the model")
}

func TestACallersServerIsUsedWithinItsReachAndBlamedForItsOwnFaults(t *testing.T) {
	model := taking(gib)
	uploads := make(chan string, 1)
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method + " " + r.URL.Path {
		case "GET /in/model":
			_, _ = w.Write(model)
		case "PUT /out/picture":
			picture, _ := io.ReadAll(r.Body)
			uploads <- string(picture)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer origin.Close()
	base := domain.Link(origin.URL)

	h := withCommand(t).run()
	linked := func(source, output domain.Link) domain.Assignment {
		job := h.job(model, gib)
		job.Model, job.Source = domain.Blob{}, &domain.Source{Link: base + source, Size: job.Model.Size}
		job.Outputs = []domain.Link{base + output}
		job.Reach = domain.Reach{Sources: domain.Prefixes{base + "/in"}, Outputs: domain.Prefixes{base + "/out"}}
		return job
	}
	h.do(linked("/in/model", "/out/picture"), domain.Rendered)
	if len(uploads) != 1 || !strings.HasPrefix(<-uploads, "\x89PNG") {
		t.Error("the picture was not uploaded")
	}
	wantReason(t, h.do(linked("/in/model", "/in/picture"), domain.BadModel), api.CodeURLNotAllowed, "outputs")
	out := h.do(linked("/in/failing", "/out/picture"), domain.OriginFault)
	if out.Origin != origin.URL || !strings.Contains(out.Fault, "503") {
		t.Errorf("got %+v", out)
	}
}

func TestATransferOutlastsAnOutageButNotAHopelessError(t *testing.T) {
	move := transfer{nc: queuetest.Streams(t).Conn()}
	unavailable := errors.New("no leader")
	// try returns the result of a transfer that fails for this long, in virtual time.
	try := func(failure error, lasting time.Duration) (err error) {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err = move.persist(t.Context(), "storing", func() error {
				if time.Since(began) < lasting {
					return failure
				}
				return nil
			})
		})
		return err
	}
	if err := try(unavailable, outage); err != nil {
		t.Errorf("after an election: %v", err)
	}
	if err := try(unavailable, 2*outage); !errors.Is(err, unavailable) {
		t.Errorf("with a store that stays down: %v", err)
	}
	for _, hopeless := range []error{store.ErrNotFound, &fs.PathError{Err: fs.ErrPermission}} {
		if err := try(hopeless, time.Millisecond); !errors.Is(err, hopeless) {
			t.Errorf("%v was tried again", hopeless)
		}
	}
	if move.heldUp.Load() {
		t.Error("the store's own slowness would be hidden from the breaker")
	}
	if err := try(syscall.ENOSPC, 10*outage); err != nil || !move.heldUp.Load() {
		t.Errorf("the time in which the store was full was counted: %v", err)
	}
	move.nc.Close()
	if err := try(unavailable, 10*outage); err != nil {
		t.Errorf("time without NATS was counted: %v", err)
	}
}
