// Package fair shares a bounded thing, such as memory, between tenants.
//
// First come, first served lets one tenant's flood shut out the rest, and equal
// parts leave most of it idle while only one tenant is busy. So a Pool has two parts:
//
//   - In the kept part each tenant has an allowance: a quarter of that part, but at
//     most half of what the others have left. What fits its tenant's allowance is
//     given at once, whoever else is waiting, and however long the others keep theirs.
//   - The common part takes the rest, and one tenant alone may have all of it. Of the
//     tenants that wait for it, the one that has least goes next, and equals take turns.
//     Nothing passes that tenant's oldest request, so a large one is never starved.
//
// Nothing is ever taken back. A tenant that has nothing and waits for nothing is
// forgotten, since without keys a caller can invent any number of them.
package fair

import (
	"context"
	"slices"
	"sync"
)

// allowances is how many full allowances make up the kept part. Three tenants can
// have theirs at once, and then they halve, so about seven are needed to use it up.
const allowances = 4

// Pool is safe for concurrent use.
type Pool struct {
	size parts

	// mu is taken last: no other lock is taken while it is held.
	mu      sync.Mutex
	used    parts
	tenants map[string]*tenant
	// line has the tenants that wait. One that is served goes to its back.
	line []*tenant
	// short counts the tenants that are short.
	short int64
}

type parts struct{ common, kept int64 }

func (p parts) total() int64 { return p.common + p.kept }

type tenant struct {
	name    string
	used    parts
	waiting []*waiter
	// short says that TryTake has refused it, and that it has been busy ever since.
	short bool
}

type waiter struct {
	n int64
	// served has room for the one portion.
	served chan Portion
}

// Portion is what a tenant has taken from a Pool. The zero one is empty.
type Portion struct {
	pool   *Pool
	tenant *tenant
	size   parts
}

// New returns a pool with parts of these sizes. With a common part of 0, a tenant gets only its allowance.
func New(common, kept int64) *Pool {
	return &Pool{size: parts{common: common, kept: kept}, tenants: map[string]*tenant{}}
}

// Take waits for a portion of n, or until ctx ends. A request for more than can
// ever be given gets the most that can, so it runs beside only the allowances.
func (p *Pool) Take(ctx context.Context, name string, n int64) (Portion, error) {
	if err := ctx.Err(); err != nil || n == 0 {
		return Portion{}, err
	}
	w := &waiter{n: min(n, max(p.size.common, p.fullAllowance())), served: make(chan Portion, 1)}
	t := p.join(name, w)
	select {
	case portion := <-w.served:
		return portion, nil
	case <-ctx.Done():
	}
	if p.leave(t, w) {
		return Portion{}, ctx.Err()
	}
	return <-w.served, nil // it was served as ctx ended
}

// TryTake is Take for those who cannot wait, and so form no line. Instead, the
// tenants that it has had to refuse are each kept to an equal share of the common part.
func (p *Pool) TryTake(name string, n int64) (portion Portion, ok bool) {
	if n == 0 {
		return Portion{}, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenantLocked(name)
	hasItsShare := t.short && t.used.common >= p.size.common/p.short
	switch {
	case p.fitsAllowanceLocked(t, n):
		return p.giveLocked(t, parts{kept: n}), true
	case p.fitsCommonLocked(n) && len(p.line) == 0 && !hasItsShare:
		return p.giveLocked(t, parts{common: n}), true
	}
	if !t.short {
		t.short = true
		p.short++
	}
	p.tidyLocked(t)
	return Portion{}, false
}

// InUse returns the size of all the portions that have not been returned.
func (p *Pool) InUse() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used.total()
}

// Return gives the portion back, and leaves it empty.
func (o *Portion) Return() {
	p, t, size := o.pool, o.tenant, o.size
	if p == nil {
		return
	}
	*o = Portion{}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.countLocked(t, parts{common: -size.common, kept: -size.kept})
	p.tidyLocked(t)
	p.serveLocked()
}

func (p *Pool) join(name string, w *waiter) *tenant {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tenantLocked(name)
	if p.fitsAllowanceLocked(t, w.n) { // it need not wait behind its own tenant's large ones either
		w.served <- p.giveLocked(t, parts{kept: w.n})
		return t
	}
	if len(t.waiting) == 0 {
		p.line = append(p.line, t)
	}
	t.waiting = append(t.waiting, w)
	p.serveLocked()
	return t
}

// leave reports whether w was still waiting.
func (p *Pool) leave(t *tenant, w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(t.waiting, w)
	if i < 0 {
		return false
	}
	t.waiting = slices.Delete(t.waiting, i, i+1)
	if len(t.waiting) == 0 {
		p.leaveLineLocked(t)
	}
	p.tidyLocked(t)
	p.serveLocked() // it may have been what the others waited behind
	return true
}

func (p *Pool) leaveLineLocked(t *tenant) {
	i := slices.Index(p.line, t)
	p.line = slices.Delete(p.line, i, i+1)
}

// serveLocked serves all the waiters that can be.
func (p *Pool) serveLocked() {
	for {
		t, size := p.nextLocked()
		if t == nil {
			return
		}
		t.waiting[0].served <- p.giveLocked(t, size)
		t.waiting = t.waiting[1:]
		p.leaveLineLocked(t)
		if len(t.waiting) > 0 {
			p.line = append(p.line, t)
		}
	}
}

// nextLocked returns the tenant whose oldest waiter can be served now, or nil, and what that one gets.
func (p *Pool) nextLocked() (*tenant, parts) {
	var forKept, forCommon *tenant
	for _, t := range p.line {
		if p.fitsAllowanceLocked(t, t.waiting[0].n) && (forKept == nil || t.used.kept < forKept.used.kept) {
			forKept = t
		}
		if forCommon == nil || t.used.common < forCommon.used.common {
			forCommon = t
		}
	}
	switch {
	case forKept != nil:
		return forKept, parts{kept: forKept.waiting[0].n}
	case forCommon != nil && p.fitsCommonLocked(forCommon.waiting[0].n):
		return forCommon, parts{common: forCommon.waiting[0].n}
	default:
		return nil, parts{}
	}
}

func (p *Pool) fullAllowance() int64 { return p.size.kept / allowances }

func (p *Pool) fitsAllowanceLocked(t *tenant, n int64) bool {
	leftByOthers := p.size.kept - p.used.kept + t.used.kept
	half := (leftByOthers + 1) / 2 // rounded up, or the last one would never be used
	return t.used.kept+n <= min(p.fullAllowance(), half)
}

func (p *Pool) fitsCommonLocked(n int64) bool { return p.used.common+n <= p.size.common }

func (p *Pool) giveLocked(t *tenant, size parts) Portion {
	p.countLocked(t, size)
	return Portion{pool: p, tenant: t, size: size}
}

func (p *Pool) countLocked(t *tenant, change parts) {
	t.used.common += change.common
	t.used.kept += change.kept
	p.used.common += change.common
	p.used.kept += change.kept
}

func (p *Pool) tenantLocked(name string) *tenant {
	t := p.tenants[name]
	if t == nil {
		t = &tenant{name: name}
		p.tenants[name] = t
	}
	return t
}

// tidyLocked notes that a tenant is no longer busy, and forgets one that is idle.
func (p *Pool) tidyLocked(t *tenant) {
	if t.short && t.used.total() <= p.fullAllowance()/2 {
		t.short = false
		p.short--
	}
	if t.used.total() == 0 && len(t.waiting) == 0 {
		delete(p.tenants, t.name)
	}
}
