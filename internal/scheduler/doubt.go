package scheduler

import (
	"errors"
	"fmt"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// explainDoubt returns the error for a request whose job's first write ended in err.
//
// A write that got no answer may have been stored, and another replica may be
// running the job already, so it cannot be taken back. A retry is safe only if it
// would find that job: by its key, or as an identical one. Any other caller gets
// the job's id, and is not told to retry.
func explainDoubt(err error, id string, r *Request) error {
	if !errors.Is(err, queue.ErrInDoubt) || r.Key != "" || r.Shared {
		return err
	}
	why := domain.Because(api.CodeOutcomeUnknown,
		"the scheduler's storage did not confirm job %s, which may run all the same; look it up before you submit it again", id)
	problem := why.Problem()
	problem.Job = id
	return fmt.Errorf("%w: %w", problem, why) // a door shows the problem, and the metrics count the reason
}
