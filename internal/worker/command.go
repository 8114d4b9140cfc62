package worker

import (
	"slices"

	"github.com/rendergate/rendergate/internal/domain"
)

// command is a command's runs for one job, one for each view. The largest views
// set the job's memory, so only their runs can show its peak.
type command struct {
	views []domain.Picture
	// begun counts the runs, and largest has those of the largest views.
	begun   int
	largest []*user
}

// add takes the run for the next view.
func (c *command) add(run *user) {
	pixels := c.views[c.begun].Pixels()
	c.begun++
	if !slices.ContainsFunc(c.views, func(v domain.Picture) bool { return v.Pixels() > pixels }) {
		c.largest = append(c.largest, run)
	}
}

// mostSeen may fall short of the peak.
func (c *command) mostSeen() (memory domain.Bytes) {
	for _, run := range c.largest {
		memory = max(memory, run.peak)
	}
	return memory
}

// knownPeak returns the job's memory, or 0 if the lists may have missed it in every run.
func (c *command) knownPeak() domain.Bytes {
	if slices.ContainsFunc(c.largest, func(run *user) bool { return run.knownPeak() > 0 }) {
		return c.mostSeen()
	}
	return 0
}

// owe asks the census for the peak, should a later list tell whose a run's process was.
func (c *command) owe(attempt domain.Attempt) {
	for _, run := range c.largest {
		run.owed = &attempt
	}
}
