package worker

import (
	"slices"
	"testing"

	"github.com/rendergate/rendergate/internal/domain"
)

// runsOf enters a run of 100 ms for each view, one after another from 0.
func runsOf(c *census, root int, sides ...int) (*command, []*user) {
	job := &command{}
	var runs []*user
	for _, side := range sides {
		job.views = append(job.views, pictureOf(side, side))
	}
	for i := range sides {
		run := c.enter(at(100*i), root)
		run.ended = at(100 * (i + 1))
		job.add(run)
		runs = append(runs, run)
	}
	return job, runs
}

func TestOnlyTheEndOfARunOfALargestViewShowsAJobsPeak(t *testing.T) {
	for name, c := range map[string]struct {
		sides  []int
		seenAt int
		want   domain.Bytes
	}{
		"late in the job, but early in its last run": {[]int{64, 64, 64}, 250, 0},
		"early in the job, but late in a run":        {[]int{64, 64, 64}, 90, gib},
		"late in the run of a small view":            {[]int{64, 1024, 64}, 290, 0},
		"late in the run of the large one":           {[]int{64, 1024, 64}, 190, gib},
	} {
		var census census
		job, runs := runsOf(&census, 10, c.sides...)
		census.take(listAt(c.seenAt, childOf(runs[0], 11, gib)))
		if got := job.knownPeak(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAPeakThatSeveralRunsOweIsToldOnce(t *testing.T) {
	var c census
	job, _ := runsOf(&c, 10, 64, 64)
	job.owe(domain.Attempt{Job: "views"})
	var peaks []domain.Peak
	for _, l := range []*listing{listAt(90, hostPID(901, gib)), listAt(190, hostPID(902, gib)), listAt(400), listAt(600)} {
		peaks = append(peaks, c.take(l)...)
	}
	if want := []domain.Peak{{Attempt: domain.Attempt{Job: "views"}, VRAM: gib}}; !slices.Equal(peaks, want) {
		t.Errorf("got %v, want %v", peaks, want)
	}
}

func TestEachViewOfACommandIsARunOfItsOwn(t *testing.T) {
	h := withCommand(t).run()
	job := h.job(taking(gib), gib)
	job.Views = slices.Repeat(job.Views, 3)
	h.stall(job)
	h.untilMeasured(job, gib)
	d := h.first()
	d.mu.Lock()
	a := d.admitted[0]
	d.mu.Unlock()
	h.card.SetSpeed(1)
	h.outcome(job, domain.Rendered)

	d.mu.Lock()
	defer d.mu.Unlock()
	runs := a.command.largest
	if len(runs) != 3 || runs[0].peak != gib {
		t.Fatalf("got %d runs, the first with %v", len(runs), runs[0].peak)
	}
	for i, run := range runs {
		if run.ended.IsZero() || i > 0 && run.began.Before(runs[i-1].ended) {
			t.Errorf("run %d lasts from %v to %v", i, run.began, run.ended)
		}
	}
}
