package engine

import (
	"cmp"
	"fmt"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

// duplicates groups the unfinished jobs that would make the same pictures. One
// of a group leads and is rendered; the others follow outside the queue and are
// given its result. Each keeps its own record, so cancelling one, or its
// deadline, harms no other.
type duplicates struct {
	settings *settings
	groups   map[groupKey]*group
	// unsettled groups need a new lead, or have a result to share.
	unsettled map[*group]bool
}

type group struct {
	key     groupKey
	members map[*entry]bool
	lead    *entry
	// ended is a job whose end the members have yet to share.
	ended *domain.Job
}

type groupKey struct {
	tenant, model, edition, cluster string
	first                           domain.Picture
	rest                            string
}

func groupKeyOf(job *domain.Job, cluster string) groupKey {
	key := groupKey{tenant: job.Tenant, model: job.Model.SHA256, edition: job.Edition, cluster: cluster, first: job.Views[0]}
	if len(job.Views) > 1 {
		key.rest = fmt.Sprintf("%#v", job.Views[1:])
	}
	return key
}

func newDuplicates(s *settings) *duplicates {
	return &duplicates{settings: s, groups: map[groupKey]*group{}, unsettled: map[*group]bool{}}
}

// outranks reports whether a job should lead rather than another. Every replica must agree.
func (d *duplicates) outranks(a, b *domain.Job) bool {
	if started := a.State != api.Queued; started != (b.State != api.Queued) {
		return started
	}
	if paused := d.settings.paused(b); paused != d.settings.paused(a) {
		return paused
	}
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) < 0
}

// leadFor returns the job whose render a new one could wait for on a cluster, or nil.
func (d *duplicates) leadFor(job *domain.Job, cluster string) *entry {
	g := d.groups[groupKeyOf(job, cluster)]
	if g == nil || job.Uncached || g.lead == nil || !d.outranks(g.lead.job, job) {
		return nil
	}
	return g.lead
}

// add joins a new entry to its group. done is nil, unless a job like it has
// ended well while this one was being stored.
func (d *duplicates) add(en *entry, done *domain.Job) {
	if en.job.Uncached {
		return
	}
	key := groupKeyOf(en.job, en.cluster.name)
	g := d.groups[key]
	if g == nil {
		g = &group{key: key, members: map[*entry]bool{}, lead: en}
		d.groups[key] = g
	}
	g.members[en] = true
	en.group = g
	en.follows = g.lead != en
	if en.follows && d.leadFor(en.job, en.cluster.name) == nil {
		d.unsettled[g] = true
	}
	if done != nil {
		g.ended = done
		d.unsettled[g] = true
	}
}

// changed notices a lead that is back in the queue, and a follower that another scheduler has started.
func (d *duplicates) changed(en *entry) {
	if en.group == nil || len(en.group.members) == 1 || en.job.State.Final() {
		return
	}
	if en.follows == (en.job.State == api.Running) {
		d.unsettled[en.group] = true
	}
}

// remove takes out an entry that has ended, or was never stored.
func (d *duplicates) remove(en *entry) {
	g := en.group
	if g == nil {
		return
	}
	delete(g.members, en)
	if len(g.members) == 0 {
		delete(d.groups, g.key)
		delete(d.unsettled, g)
		return
	}
	if en.stored != nil && en.stored.Conclusive() {
		g.ended = en.stored
		d.unsettled[g] = true
	}
	if g.lead == en {
		g.lead = nil
		d.unsettled[g] = true
	}
}

// elect chooses a group's lead. One with an end to share needs none.
func (d *duplicates) elect(g *group) {
	g.lead = nil
	if g.ended != nil {
		return
	}
	for en := range g.members {
		if g.lead == nil || d.outranks(en.job, g.lead.job) {
			g.lead = en
		}
	}
}

// settle leaves a group with an end to share unsettled, until its last member has gone.
func (d *duplicates) settle(g *group) {
	if g.ended == nil {
		delete(d.unsettled, g)
	}
}

func (d *duplicates) unsettleAll() {
	for _, g := range d.groups {
		if len(g.members) > 1 {
			d.unsettled[g] = true
		}
	}
}
