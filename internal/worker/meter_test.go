package worker

import (
	"math"
	"testing"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/gpu"
	"github.com/rendergate/rendergate/internal/render"
)

// observeSteady feeds a reading every 100 ms, and returns the answer to the last.
func observeSteady(d *duty, from, to int, utilization float64, jobs int) (assumed float64) {
	for ms := from; ms < to; ms += 100 {
		assumed = d.observe(at(ms), utilization, jobs)
	}
	return assumed
}

func TestAReadingThatLagsDoesNotMakeANewJobLookFree(t *testing.T) {
	var d duty
	observeSteady(&d, 0, 5000, 0, 0)
	if got := d.observe(at(5000), 0, 1); got < 0.9 {
		t.Errorf("a job that has just begun uses %v", got)
	}
	if got := observeSteady(&d, 5100, 7100, 0.25, 1); got != 0.25 {
		t.Errorf("once readings can show the job: %v", got)
	}
}

func TestShortJobsAreChargedForWorkThatShowsOnlyAfterThem(t *testing.T) {
	var d duty
	var assumed float64
	for ms := 0; ms < 1_000_000; ms += 10_000 {
		assumed = observeSteady(&d, ms, ms+1000, 0, 1)
		observeSteady(&d, ms+1000, ms+2000, 0.5, 0)
		observeSteady(&d, ms+2000, ms+3000, 0, 0)
		observeSteady(&d, ms+3000, ms+10_000, 1, 0) // a neighbour's, since it is too late to be ours
	}
	if math.Abs(assumed-0.5) > 0.05 {
		t.Errorf("got %v, want about a half", assumed)
	}
}

func TestAnOldDutyFades(t *testing.T) {
	var d duty
	observeSteady(&d, 0, 300_000, 1, 1)
	observeSteady(&d, 300_000, 450_000, 0.1, 1)
	d.observe(at(450_000), 0, 0)
	if got := d.observe(at(450_100), 1, 1); got < 0.1 || got > 0.2 {
		t.Errorf("got %v, want a little over a tenth", got)
	}
}

func TestReportedGPUTimeIsCutToWhatNVMLBearsOut(t *testing.T) {
	for _, c := range []struct{ busy, reported, want float64 }{
		{busy: 0, reported: 0.01, want: 0.01}, // too short to show yet
		{busy: 20, reported: 5, want: 5},
		{busy: 8, reported: 18, want: 9},
	} {
		d := duty{busy: c.busy}
		got := d.check(time.Duration(c.reported * float64(time.Second))).Seconds()
		if math.Abs(got-c.want) > c.want/100 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAMeterSkipsReadingsThatAreOldOrLackMemory(t *testing.T) {
	m := newMeter(at(100), 4*gib)
	m.observe(&measurement{at: at(50), Reading: gpu.Reading{Free: 8 * gib}}, gib, 1, 1)
	m.observe(&measurement{at: at(200), Reading: gpu.Reading{Free: 3 * gib}}, 70*mib, 1, 2)
	m.observe(&measurement{at: at(300), Reading: gpu.Reading{Missing: []domain.Gauge{domain.GaugeMemory}}}, 10*mib, 1, 2)
	m.observe(&measurement{at: at(400), Reading: gpu.Reading{Free: 5 * gib}}, 10*mib, 1, 2)
	u := m.time.Usage()
	if m.swing() != 2*gib || m.peakRAM != 70*mib || u.Wall != 300*time.Millisecond || u.Work != domain.Work(u.Wall/2) {
		t.Errorf("a swing of %v, %v of RAM, and %+v", m.swing(), m.peakRAM, u)
	}
}

func TestAJobsMemoryComesFromTheBestSourceOrIsLeftUnknown(t *testing.T) {
	seen := func(count int) *command {
		run := &user{began: at(0), ended: at(1000), sightings: sightings{peak: 300 * mib, count: count, last: at(1)}}
		return &command{largest: []*user{run}}
	}
	for name, c := range map[string]struct {
		gpu       string
		allocated domain.Bytes
		command   *command
		alone     bool
		want      domain.Bytes
	}{
		"a cpu's is RAM":             {want: 90 * mib},
		"own count and context":      {gpu: "g", allocated: 100 * mib, want: 140 * mib},
		"lists before the swing":     {gpu: "g", command: seen(manySightings), alone: true, want: 300 * mib},
		"the swing of a job alone":   {gpu: "g", command: seen(1), alone: true, want: gib},
		"no swing when it is shared": {gpu: "g", command: seen(1)},
	} {
		a := attempt{
			Assignment: domain.Assignment{Alone: c.alone},
			device:     &device{spec: render.Spec{GPU: c.gpu}, pool: pool{overhead: 40 * mib}},
			result:     render.Result{Allocated: c.allocated, PeakRSS: 90 * mib},
			command:    c.command,
			meter:      meter{peakRAM: 80 * mib, mostFree: gib},
		}
		if got := a.usageLocked(); got.VRAM != c.want || got.RAM != 90*mib {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
