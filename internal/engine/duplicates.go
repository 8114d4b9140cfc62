package engine

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

// duplicates groups the unfinished jobs that would make the same pictures. One
// of a group leads and is rendered; the others follow outside the queue and are
// given its result. Each keeps its own record, so cancelling one, or its
// deadline, harms no other.
type duplicates struct {
	settings *settings
	// groups is by the hash of their key, which takes a twentieth of the room.
	groups map[uint64]*group
	seed   maphash.Seed
	// unsettled groups need a new lead, or have a result to share.
	unsettled map[*group]bool
}

type group struct {
	hash uint64
	// members has at least one.
	members []*entry
	lead    *entry
	// ended is a job whose end the members have yet to share.
	ended *domain.Job
}

// groupKey is what duplicates have in common, besides their views.
type groupKey struct{ tenant, model, edition, cluster string }

func groupKeyOf(job *domain.Job, cluster string) groupKey {
	return groupKey{tenant: job.Tenant, model: job.Model.SHA256, edition: job.Edition, cluster: cluster}
}

// takes reports whether a job with the group's hash really is a duplicate.
func (g *group) takes(job *domain.Job, cluster string) bool {
	member := g.members[0]
	return groupKeyOf(member.job, member.cluster.name) == groupKeyOf(job, cluster) && slices.Equal(member.job.Views, job.Views)
}

func newDuplicates(s *settings) *duplicates {
	return &duplicates{settings: s, groups: map[uint64]*group{}, seed: maphash.MakeSeed(), unsettled: map[*group]bool{}}
}

func (d *duplicates) hash(job *domain.Job, cluster string) uint64 {
	var h maphash.Hash
	h.SetSeed(d.seed)
	maphash.WriteComparable(&h, groupKeyOf(job, cluster))
	for _, view := range job.Views {
		maphash.WriteComparable(&h, view)
	}
	return h.Sum64()
}

// outranks reports whether a job should lead rather than another. Every replica must agree.
func (d *duplicates) outranks(a, b *domain.Job) bool {
	if started := a.State != api.Queued; started != (b.State != api.Queued) {
		return started
	}
	if paused := d.settings.pauses.Cover(b); paused != d.settings.pauses.Cover(a) {
		return paused
	}
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) < 0
}

// leadFor returns the job whose render a new one could wait for on a cluster, or nil.
func (d *duplicates) leadFor(job *domain.Job, cluster string) *entry {
	g := d.groups[d.hash(job, cluster)]
	if g == nil || job.Uncached || g.lead == nil || !g.takes(job, cluster) || !d.outranks(g.lead.job, job) {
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
	hash := d.hash(en.job, en.cluster.name)
	g := d.groups[hash]
	if g != nil && !g.takes(en.job, en.cluster.name) {
		return // it shares only the hash, and gets a render of its own
	}
	if g == nil {
		g = &group{hash: hash, lead: en}
		d.groups[hash] = g
	}
	en.group = g
	en.member = len(g.members)
	g.members = append(g.members, en)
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
	last := g.members[len(g.members)-1]
	last.member = en.member
	g.members[en.member] = last
	g.members = slices.Delete(g.members, len(g.members)-1, len(g.members))
	if len(g.members) == 0 {
		delete(d.groups, g.hash)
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
	for _, en := range g.members {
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

// unsettle has a group, which may be nil, choose its lead again.
func (d *duplicates) unsettle(g *group) {
	if g != nil && len(g.members) > 1 {
		d.unsettled[g] = true
	}
}
