package worker

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/model/sample"
	"github.com/rendergate/rendergate/internal/remote"
	"github.com/rendergate/rendergate/test/smalldisk"
)

func TestAFullScratchDiskBlamesNoModelAndKeepsJobsAwayUntilThereIsRoom(t *testing.T) {
	disk, h := smalldisk.New(t, 8), withGL(t)
	h.dir = disk.Dir
	h.run()
	drawing := h.stall(h.job(sample.Probe(), gib))
	empty := disk.Fill()
	h.until("the device is withheld", func(r *domain.Report) bool { return strings.Contains(r.Devices[0].Fault, "is full") })
	if err := h.worker.Ready(); !errors.Is(err, errScratchFull) {
		t.Errorf("its readiness is %v", err)
	}
	h.card.SetSpeed(1)
	wantReason(t, h.outcome(drawing, domain.Interrupted), api.CodeClusterFault, "is full")
	wantReason(t, h.do(h.job(sample.Probe(), gib), domain.Interrupted), api.CodeClusterFault, "is full")

	empty()
	h.until("the device is offered again", func(r *domain.Report) bool { return r.Devices[0].Fault == "" })
	h.do(h.job(sample.Probe(), gib), domain.Rendered)
}

func TestADiskThatHasRoomAgainIsBlamedOnlyIfTheFailureSaysSo(t *testing.T) {
	s := &scratch{dir: t.TempDir()}
	crash := func(output string) error {
		why := domain.Because(api.CodeRenderFailed, "the command failed")
		why.Output = output
		return why
	}
	for err, want := range map[error]domain.Verdict{
		crash("cp: error writing 'out.png': No space left on device"):                            domain.Interrupted,
		domain.Because(api.CodeInvalidModel, "there is no camera %q", "no space left on device"): domain.BadModel,
		crash("Segmentation fault"): domain.Crashed,
	} {
		if got, _ := judge(t.Context(), s.explain(err)); got != want {
			t.Errorf("%#v: got %s, want %s", err, got, want)
		}
	}
	if err := s.explain(&remote.Fault{Detail: "no space left on device"}); errors.Is(err, errScratchFull) {
		t.Error("an origin's full disk was taken for ours")
	}
}

func TestADiskThatAJobDidNotFitIsWithheldForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scratch{dir: t.TempDir()}
		withheld := func() bool {
			r := &domain.Report{Devices: []domain.Device{{}}}
			s.withhold(r)
			return r.Devices[0].Fault != ""
		}
		s.ranShort()
		at := withheld()
		time.Sleep(shortFor + 1)
		if !at || withheld() {
			t.Errorf("it was withheld: %t, and still is: %t", at, withheld())
		}
	})
}
