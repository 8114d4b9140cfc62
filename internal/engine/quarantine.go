package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

const (
	// maxStrikes is how many crashes in a row quarantine a model: one more than a
	// single job is tried, so that one unlucky job does not.
	maxStrikes = 3
	// maxSuspects and maxStrikeReason keep the list within one NATS message.
	maxSuspects     = 1000
	maxStrikeReason = 200
)

// quarantine counts the crashes of each tenant's models on each cluster. The same
// file may crash with one tenant's options and draw well with another's.
type quarantine map[suspect]*strikes

// suspect is one edition of a tenant's model, on one cluster. Only an earlier
// release has stored suspects with no tenant. Those stand for every tenant.
type suspect struct {
	Tenant  string `json:"tenant,omitempty"`
	Cluster string `json:"cluster"`
	Model   string `json:"model"`
	Edition string `json:"edition,omitempty"`
}

func suspectOf(job *domain.Job) suspect {
	return suspect{Tenant: job.Tenant, Cluster: job.Cluster, Model: job.Model.SHA256, Edition: job.Edition}
}

// strikes are a suspect's crashes.
type strikes struct {
	suspect
	Count  int       `json:"count"`
	Reason string    `json:"reason"`
	Last   time.Time `json:"last"`
}

func (s *strikes) out() bool { return s != nil && s.Count >= maxStrikes }

func oldestFirst(a, b *strikes) int {
	return cmp.Or(
		a.Last.Compare(b.Last),
		cmp.Compare(a.Model, b.Model),
		cmp.Compare(a.Cluster, b.Cluster),
		cmp.Compare(a.Tenant, b.Tenant),
		cmp.Compare(a.Edition, b.Edition),
	)
}

// Release clears a model's strikes for every tenant and cluster, and reports whether it had any.
func (e *Engine) Release(model string) bool {
	before := len(e.quarantine)
	maps.DeleteFunc(e.quarantine, func(who suspect, _ *strikes) bool { return who.Model == model })
	return len(e.quarantine) < before
}

func (q quarantine) strike(now time.Time, who suspect, why *domain.Reason) {
	if q[who] == nil {
		if len(q) >= maxSuspects {
			q.makeRoom()
		}
		q[who] = &strikes{suspect: who}
	}
	s := q[who]
	s.Count++
	s.Reason = why.Message[:min(len(why.Message), maxStrikeReason)]
	s.Last = now
}

// makeRoom forgets the oldest suspect of the tenant that has most, so that one
// tenant's bad models do not release another's.
func (q quarantine) makeRoom() {
	counts := map[string]int{}
	for who := range q {
		counts[who.Tenant]++
	}
	spare := slices.MinFunc(slices.Collect(maps.Values(q)), func(a, b *strikes) int {
		return cmp.Or(cmp.Compare(counts[b.Tenant], counts[a.Tenant]), oldestFirst(a, b))
	})
	delete(q, spare.suspect)
}

// acquit forgets a suspect's strikes.
func (q quarantine) acquit(who suspect) { delete(q, who) }

// excuse forgets the strikes that were a cluster's fault, unless they have quarantined the model already.
func (q quarantine) excuse(cluster string, models []string) {
	maps.DeleteFunc(q, func(who suspect, s *strikes) bool {
		return who.Cluster == cluster && !s.out() && slices.Contains(models, who.Model)
	})
}

// refusal returns why a model is not rendered, or nil if it is.
func (q quarantine) refusal(who suspect) *domain.Reason {
	s := q[who]
	if !s.out() {
		s = q[suspect{Cluster: who.Cluster, Model: who.Model}]
	}
	if !s.out() {
		return nil
	}
	return domain.Because(api.CodeQuarantined,
		"the model is quarantined on cluster %q after %d failed renders, the last because %s; an operator can run: rendergate release %s",
		who.Cluster, s.Count, s.Reason, who.Model)
}

// suspects returns every model with a strike, oldest first.
func (q quarantine) suspects() (all []strikes) {
	for _, s := range slices.SortedFunc(maps.Values(q), oldestFirst) {
		all = append(all, *s)
	}
	return all
}

// restore takes what suspects returned on another scheduler. Strikes that name no
// tenant and are too few to quarantine can count against nobody, and are dropped.
func (q quarantine) restore(all []strikes) {
	clear(q)
	for _, s := range all {
		if s.Tenant != "" || s.out() {
			q[s.suspect] = &s
		}
	}
}

// list returns the models that are quarantined, oldest first.
func (q quarantine) list() []api.Quarantined {
	var out []*strikes
	for _, s := range q {
		if s.out() {
			out = append(out, s)
		}
	}
	slices.SortFunc(out, oldestFirst)
	list := make([]api.Quarantined, len(out))
	for i, s := range out {
		list[i] = api.Quarantined{Model: s.Model, Cluster: s.Cluster, Reason: s.Reason, Since: s.Last, Tenant: s.Tenant}
	}
	return list
}
