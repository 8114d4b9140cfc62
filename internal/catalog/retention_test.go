package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

func filed(jobs ...*domain.Job) *Catalog {
	c := with(jobs...)
	c.Filed(revisions)
	return c
}

func TestOnlyWhatIsFinishedAndFiledExpires(t *testing.T) {
	old := done(queued("a", "m", 0))
	c := filed(old, queued("b", "m", 0))
	c.AddJob(done(queued("c", "m", 1)))
	c.Expire(dawn.Add(time.Hour-1), roomy)
	wantJobs(t, c, "a b c")
	c.Expire(dawn.Add(time.Hour), roomy)
	wantJobs(t, c, "b c")
	if got := c.TakeDropped(); !slices.Equal(got, []uint64{old.Revision}) || c.TakeDropped() != nil {
		t.Errorf("it has dropped %v", got)
	}
}

func TestAMadeUpEndNamesNoRecordToDelete(t *testing.T) {
	job := done(queued("a", "m", 0))
	job.Unstored = true
	c := filed(job)
	c.Expire(dawn.Add(time.Hour), roomy)
	if got := c.TakeDropped(); len(c.Jobs()) > 0 || got != nil {
		t.Errorf("the job has stayed, or another's record is to go: %v", got)
	}
}

func TestTheOldestGoWhenFullButNotBeforeTheyCanBeFetched(t *testing.T) {
	c := filed(done(queued("a", "m", 0)), done(queued("b", "m", 1)), done(queued("c", "m", 2)))
	two := domain.Retention{Age: time.Hour, Jobs: 2}
	c.Expire(dawn.Add(FetchTime-1), two)
	wantJobs(t, c, "a b c")
	c.Expire(dawn.Add(FetchTime), two)
	wantJobs(t, c, "b c")
}

func jobsOf(tenant string, n int) (jobs []*domain.Job) {
	for i := range n {
		job := done(queued(fmt.Sprint(tenant, i), "m", 0))
		job.Tenant = tenant
		jobs = append(jobs, job)
	}
	return jobs
}

func TestAFloodCostsOnlyItsOwnTenantsRecords(t *testing.T) {
	c := filed(slices.Concat(jobsOf("shop", 30), jobsOf("small", 2), jobsOf("flood", 1000))...)
	c.Expire(dawn.Add(FetchTime), domain.Retention{Age: time.Hour, Jobs: 100})
	if shop, small, flood := len(c.JobsOf("shop")), len(c.JobsOf("small")), len(c.JobsOf("flood")); shop != 30 || small != 2 || flood != 68 {
		t.Errorf("they keep %d, %d and %d", shop, small, flood)
	}
	if c.Job("flood931") != nil || c.Job("flood932") == nil {
		t.Error("it is not the flood's oldest that have gone")
	}
}

func TestInventedTenantsCannotPassTheLimit(t *testing.T) {
	c := filed(slices.Concat(jobsOf("acme", 1), jobsOf("b", 1), jobsOf("c", 1))...)
	c.Expire(dawn.Add(FetchTime), domain.Retention{Age: time.Hour, Jobs: 2})
	if len(c.Jobs()) != 2 || c.Job("acme0") != nil {
		t.Errorf("there are %d jobs, or the oldest has stayed", len(c.Jobs()))
	}
}

func TestSmallTenantsLeaveTheirUnusedShareToTheOthers(t *testing.T) {
	for _, c := range []struct {
		has  []int
		want int
	}{{nil, 100}, {[]int{500}, 100}, {[]int{60, 500}, 50}, {[]int{1, 1, 60, 500}, 49}, {[]int{40, 500}, 60}, {[]int{10, 20}, 100}} {
		if got := Share(c.has, 100); got != c.want {
			t.Errorf("with %v the share is %d, want %d", c.has, got, c.want)
		}
	}
}

func TestAJobThatReusesAnIDDoesNotExpireWithTheOldOne(t *testing.T) {
	c := filed(done(queued("a", "m", 0)))
	c.AddJob(queued("a", "other", 0))
	c.Expire(dawn.Add(2*time.Hour), roomy)
	wantJobs(t, c, "a")
	if !c.Needs("acme/other") || c.Needs("acme/m") || !slices.Equal(c.BusyBlobs("acme"), []string{"acme/other"}) {
		t.Errorf("it needs %v", c.needed)
	}
}

func TestAJobBeingStoredKeepsItsModelFromBeingCollected(t *testing.T) {
	c := New()
	release := c.Protect(queued("a", "m", 0))
	before := c.Needs("acme/m")
	release()
	if !before || c.Needs("acme/m") {
		t.Errorf("it was needed: %t, and still is: %t", before, c.Needs("acme/m"))
	}
}

func TestCountsStayTrueUnderRandomEventsAndNothingIsLeftAtTheEnd(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), New()
	for i := range 5000 {
		id, model := fmt.Sprint(random.IntN(60)), fmt.Sprint(random.IntN(5))
		job := c.Job(id)
		switch {
		case i%50 == 0:
			c.Filed(revisions - random.Uint64N(min(revisions, 20)+1))
			c.Expire(dawn.Add(FetchTime), domain.Retention{Age: time.Hour, Jobs: 10})
		case job == nil || job.State.Final():
			c.AddJob(queued(id, model, float64(random.IntN(3))))
		case random.IntN(2) == 0:
			c.AddJob(done(job))
		default:
			c.AddJob(ended(job, api.Failed, api.CodeInvalidModel))
		}
		for _, job := range c.Jobs() {
			if !job.State.Final() && (!c.Needs(job.Model.Blob.Key) || !c.Busy(RefOf(job))) {
				t.Fatalf("step %d: the model of %+v is not in use", i, job)
			}
		}
	}
	for _, job := range c.Jobs() {
		if !job.State.Final() {
			c.AddJob(done(job))
		}
	}
	c.Filed(revisions)
	c.Expire(dawn.Add(2*time.Hour), roomy)
	if len(c.jobs)+len(c.tenants)+len(c.needed)+len(c.unfiled) > 0 || c.finished != 0 {
		t.Errorf("it still has %+v", c)
	}
}
