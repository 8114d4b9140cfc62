package queue

import (
	"strconv"
	"testing"

	"github.com/rendergate/rendergate/internal/domain"
)

func TestOnlyOurOwnBytesAreTakenForAnEcho(t *testing.T) {
	const ours, theirs = `{"format":1,"write":"a","job":{"id":"decoded"}}`, `{"format":1,"write":"b","job":{"id":"theirs"}}`
	var e echoes
	job := &domain.Job{ID: "remembered"}
	e.expect("subject", Record{Job: job}, []byte(ours))
	job.ID = "changed"
	for i, step := range []struct{ data, want string }{{theirs, "theirs"}, {ours, "remembered"}, {ours, "decoded"}} {
		sequence := uint64(i + 1)
		r, err := e.decode("subject", []byte(step.data), sequence)
		if err != nil || r.Job.ID != step.want || r.Job.Revision != sequence {
			t.Errorf("message %d: got %+v (%v), want %s", sequence, r.Job, err, step.want)
		}
	}
}

func TestEchoesThatNeverComeDoNotPileUp(t *testing.T) {
	var e echoes
	for i := range 3 * mostEchoes {
		e.expect(strconv.Itoa(i), Record{}, nil)
	}
	if len(e.bySubject) > mostEchoes {
		t.Errorf("%d are remembered", len(e.bySubject))
	}
}
