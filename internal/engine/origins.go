package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/breaker"
	"github.com/rendergate/rendergate/internal/domain"
)

// origins holds the breakers of the servers that have callers' models or take
// their pictures. Each tenant has its own, since one server may throttle one
// tenant's bucket and serve the rest. Only one that has failed at some time has a breaker.
type origins struct {
	settings *settings
	// byTenant is then by the origin's name.
	byTenant map[string]map[string]*origin
	// changed has the tenants of the breakers that have changed their state since takeChanged.
	changed map[string]bool
}

// origin is one server's breaker. Half-open, it lets every call through, and the first to end decides.
type origin struct {
	breaker.Breaker
	// since is when it last changed. A call from before says nothing about now.
	since time.Time
}

func newOrigins(s *settings) *origins {
	return &origins{settings: s, byTenant: map[string]map[string]*origin{}, changed: map[string]bool{}}
}

// OriginRefusal returns why an origin must not be called for a tenant now, or nil.
func (e *Engine) OriginRefusal(now time.Time, tenant, name string) *domain.Reason {
	why := e.origins.refusal(tenant, name)
	if why == nil {
		return nil
	}
	return why.After(e.origins.byTenant[tenant][name].Until.Sub(now))
}

// RecordOrigin takes a call to an origin for a tenant. fault is empty if the origin did its part.
func (e *Engine) RecordOrigin(now, began time.Time, tenant, name, fault string) {
	e.origins.record(now, began, tenant, name, fault)
}

func (all *origins) refusal(tenant, name string) *domain.Reason {
	o := all.byTenant[tenant][name]
	if o == nil || o.State() != breaker.Open {
		return nil
	}
	return domain.Because(api.CodeOriginUnavailable, "the breaker of %s is open: %s", name, o.Detail)
}

// blocking returns why a job must wait for one of its origins, or nil.
func (all *origins) blocking(job *domain.Job) *domain.Reason {
	if all.byTenant[job.Tenant] == nil {
		return nil
	}
	for _, name := range job.Origins() {
		if why := all.refusal(job.Tenant, name); why != nil {
			return why
		}
	}
	return nil
}

func (all *origins) record(now, began time.Time, tenant, name, fault string) {
	o := all.byTenant[tenant][name]
	if o == nil && fault == "" || o != nil && began.Before(o.since) {
		return
	}
	if all.byTenant[tenant] == nil {
		all.byTenant[tenant] = map[string]*origin{}
	}
	if o == nil {
		o = &origin{}
		all.byTenant[tenant][name] = o
	}
	was := o.State()
	o.Record(now, &all.settings.rules.Origins, o.Epoch, breaker.Call{Fault: fault, Took: now.Sub(began)})
	if o.State() != was {
		o.since = now
		all.changed[tenant] = true
	}
}

// probe lets calls through again to the origins that have rested.
func (all *origins) probe(now time.Time) {
	for tenant, own := range all.byTenant {
		for _, o := range own {
			if o.ProbeDue(now) {
				o.StartProbe(now, &all.settings.rules.Origins)
				o.since = now
				all.changed[tenant] = true
			}
		}
	}
}

func (all *origins) takeChanged() map[string]bool {
	if len(all.changed) == 0 {
		return nil
	}
	changed := all.changed
	all.changed = map[string]bool{}
	return changed
}

// failing lists those whose breakers are not closed.
func (all *origins) failing() (list []api.Origin) {
	for tenant, own := range all.byTenant {
		for name, o := range own {
			if o.State() != breaker.Closed {
				list = append(list, api.Origin{Origin: name, Breaker: o.Wire(), Tenant: tenant})
			}
		}
	}
	slices.SortFunc(list, func(a, b api.Origin) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Tenant, b.Tenant))
	})
	return list
}
