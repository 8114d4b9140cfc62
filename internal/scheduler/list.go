package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/policy/access"
)

// Filter selects among the jobs that a caller sees. An empty field matches all.
type Filter struct {
	Caller          access.Caller
	Tenant, Cluster string
	// Model is a SHA-256.
	Model  string
	State  api.State
	Labels map[string]string
}

// Matches reports whether a job is selected.
func (f *Filter) Matches(job *domain.Job) bool {
	return job.Labelled(f.Labels) && f.Caller.Sees(job.Tenant) && (f.Tenant == "" || f.Tenant == job.Tenant) &&
		(f.Cluster == "" || f.Cluster == job.Cluster) && (f.State == "" || f.State == job.State) &&
		(f.Model == "" || f.Model == job.Model.SHA256)
}

// selected looks only at one tenant's jobs, unless the filter is about all tenants.
func (j *Jobs) selected(f *Filter) []*domain.Job {
	var jobs []*domain.Job
	switch {
	case !f.Caller.SeesAll():
		jobs = j.catalog.JobsOf(f.Caller.Tenant)
	case f.Tenant != "":
		jobs = j.catalog.JobsOf(f.Tenant)
	default:
		jobs = j.catalog.Jobs()
	}
	return slices.DeleteFunc(jobs, func(job *domain.Job) bool { return !f.Matches(job) })
}

func newestFirst(a, b *domain.Job) int {
	return cmp.Or(cmp.Compare(b.Created.UnixNano(), a.Created.UnixNano()), cmp.Compare(b.ID, a.ID))
}

// newest returns the first n in order, without sorting the rest.
func newest(jobs []*domain.Job, n int) (top []*domain.Job) {
	for _, job := range jobs {
		if len(top) < n || newestFirst(job, top[n-1]) < 0 {
			i, _ := slices.BinarySearchFunc(top, job, newestFirst)
			top = slices.Insert(top[:min(len(top), n-1)], i, job)
		}
	}
	return top
}

// List returns a page of jobs, newest first.
func (j *Jobs) List(f *Filter, cursor string, limit int) (api.JobList, error) {
	jobs, list := j.selected(f), api.JobList{Jobs: []api.Job{}}
	if cursor != "" {
		var last domain.Job
		var created int64
		if _, err := fmt.Sscanf(cursor, "%d-%s", &created, &last.ID); err != nil {
			return list, domain.Because(api.CodeBadOption, "option cursor must be the next of an earlier page")
		}
		last.Created = time.Unix(0, created)
		jobs = slices.DeleteFunc(jobs, func(job *domain.Job) bool { return newestFirst(job, &last) <= 0 })
	}
	jobs = newest(jobs, limit+1)
	if len(jobs) > limit {
		jobs = jobs[:limit]
		list.Next = fmt.Sprintf("%d-%s", jobs[limit-1].Created.UnixNano(), jobs[limit-1].ID)
	}
	list.Jobs = j.driver.describeAll(jobs)
	return list, nil
}
