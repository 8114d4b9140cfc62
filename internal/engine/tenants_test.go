package engine

import (
	"strconv"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

var weekend = map[string]string{"run": "weekend"}

// queue stores a batch job of a tenant's.
func (l *lonely) queue(tenant, id string, patience time.Duration) *domain.Job {
	l.store(domain.Job{
		ID:       id,
		State:    api.Queued,
		Tenant:   tenant,
		Cluster:  DefaultCluster,
		Priority: domain.Batch,
		Labels:   weekend,
		Model:    domain.Model{SHA256: id},
		Views:    []domain.Picture{domain.DefaultPicture()},
		Outputs:  []domain.Link{"https://shared.example/" + domain.Link(id)},
		Patience: patience,
		Created:  l.now,
		Deadline: l.now.Add(patience),
	})
	return l.last
}

// The other tenant's entries are left with no job, so that any look at one panics.
func TestWhatOneTenantDoesTouchesNoJobOfAnothers(t *testing.T) {
	l := newLonely()
	l.SetControls(domain.Controls{Held: map[string]string{DefaultCluster: "so that no round looks at them"}})
	for i := range 100 {
		l.queue("busy", strconv.Itoa(i), time.Hour)
	}
	l.step()
	for _, en := range l.ledger.entries {
		en.stored = nil
		en.job = nil
		en.item.Job = nil
	}
	wantReason := func(job *domain.Job, want api.Code) {
		t.Helper()
		l.step()
		if got := l.ledger.waitsFor(l.ledger.entries[job.ID]).Code; got != want {
			t.Errorf("the job waits with %s, want %s", got, want)
		}
	}

	pauses := []domain.Pause{{Tenant: "acme", Labels: weekend}}
	if l.SetPauses("acme", pauses) {
		t.Error("a pause of a tenant with no jobs has stopped some")
	}
	job := l.queue("acme", "own", time.Second)
	if !l.SetPauses("acme", nil) {
		t.Error("its job was not resumed")
	}
	wantReason(job, api.CodeBreakerHeld)
	for range 3 {
		l.RecordOrigin(l.now, l.now, "acme", job.Origins()[0], "it answered 503")
	}
	wantReason(job, api.CodeOriginUnavailable)
	if l.OriginRefusal(l.now, "busy", job.Origins()[0]) != nil {
		t.Error("one tenant's faults have opened another's breaker")
	}
	l.now = l.now.Add(time.Second)
	l.step()
	if l.last.ID != job.ID || l.last.State != api.Expired {
		t.Errorf("the last record is %+v", l.last)
	}
}

func TestJobsThatShareOnlyAHashAreNoDuplicates(t *testing.T) {
	l := newLonely()
	first, d := l.queue("acme", "first", time.Hour), l.ledger.duplicates
	other := first.Again("second")
	other.Tenant = "rival"
	other.Created = l.now.Add(time.Second)
	d.groups[d.hash(other, DefaultCluster)] = d.groups[d.hash(first, DefaultCluster)]
	l.store(*other)
	if d.leadFor(other, DefaultCluster) != nil || l.ledger.entries["second"].follows {
		t.Error("a job waits for another tenant's picture")
	}
}
