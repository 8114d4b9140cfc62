package scheduler

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

func TestQueuedJobsShareOnlyWhatIsEqual(t *testing.T) {
	queued := func(run string, width int) *domain.Job {
		return &domain.Job{
			State:  api.Queued,
			Tier:   run,
			Labels: map[string]string{"run": run},
			Views:  []domain.Picture{{Width: width}},
		}
	}
	var c commons
	first, second := c.share(queued("1", 1)), c.share(queued("1", 1))
	if &first.Views[0] != &second.Views[0] || reflect.ValueOf(first.Labels).Pointer() != reflect.ValueOf(second.Labels).Pointer() {
		t.Error("jobs of one run have views or labels of their own")
	}
	for _, job := range []*domain.Job{queued("2", 1), queued("2", 2)} {
		if got := c.share(job); !reflect.DeepEqual(got, job) {
			t.Errorf("%+v has become %+v", job, got)
		}
	}
	for i := range 2 * commonsTenants {
		c.share(&domain.Job{State: api.Queued, Tenant: strconv.Itoa(i)})
	}
	if len(c.last) > commonsTenants+1 {
		t.Errorf("%d tenants are remembered", len(c.last))
	}
}
