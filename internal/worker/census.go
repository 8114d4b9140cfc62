package worker

import (
	"slices"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
)

const (
	// lateEnd is how long after its process has gone a command may still seem to
	// run, while its picture is checked.
	lateEnd = 100 * time.Millisecond
	// Jobs take their memory late, so a figure stands for a command's peak only
	// if it is from the last part of the run, or one of many.
	lastPart      = 0.2
	manySightings = 8
	// smallestContext is about the least that a process on a GPU takes.
	smallestContext = 32 * domain.MiB
)

// user is something of ours that may take a GPU's memory: a warm renderer for as
// long as it lives, or one run of a command.
type user struct {
	// root is the child of ours that its processes descend from.
	root int
	// ended is zero while it runs.
	began, ended time.Time
	// memory is from the latest list.
	memory domain.Bytes
	sightings
	// owed, if set, is a rendered job that ended with its memory unknown.
	owed *domain.Attempt
}

// sightings sums up the lists that showed a process.
type sightings struct {
	peak  domain.Bytes
	count int
	last  time.Time
}

func (s *sightings) add(at time.Time, memory domain.Bytes) {
	s.peak = max(s.peak, memory)
	s.count++
	s.last = at
}

func (u *user) running(at time.Time) bool { return u.ended.IsZero() || u.ended.After(at) }

func (u *user) inLastPart(at time.Time) bool {
	return u.ended.Sub(at) <= time.Duration(lastPart*float64(u.ended.Sub(u.began)))
}

// knownPeak returns the memory of a user that has ended, or 0 if the lists may have missed its peak.
func (u *user) knownPeak() domain.Bytes {
	if u.count >= manySightings || u.count > 0 && u.inLastPart(u.last) {
		return u.peak
	}
	return 0
}

// process is an entry in a GPU's lists.
type process struct {
	sightings
	// owner is nil while it is anyone's of candidates. With neither, it is another program's.
	owner      *user
	candidates []*user
	// local says that its pid names a process here.
	local bool
	// gone is when a list first lacked it.
	gone time.Time
}

// foreign leaves out a process that was seen once and could not be looked up,
// which is how one of ours looks that has just ended.
func (p *process) foreign() bool {
	return p.owner == nil && len(p.candidates) == 0 && (p.local || p.count > 1)
}

// lineage is what /proc says of a pid.
type lineage struct {
	exists bool
	// root is the child of ours that it descends from; 0 for none.
	root int
}

// listing is one reading of a GPU's processes.
type listing struct {
	began, ended time.Time
	memory       map[int]domain.Bytes
	lineage      map[int]lineage
	// unlisted is in use by none of them.
	unlisted domain.Bytes
}

const (
	// convincingTraces is how many in a row end the guessing. One can be chance: a
	// process of the host's may have the same pid as one of ours.
	convincingTraces = 3
	// mostMisses is how many in a row start it again. Even if half of all jobs end
	// before they are looked up, that many happen once in four billion.
	mostMisses = 32
)

// namespace weighs whether the lists have our own pids. A trace is a new process
// that /proc shows to be ours. A miss is one that could be ours, and that /proc
// does not know: a job that has just ended, or any process of the host's.
type namespace struct {
	// traced is the present belief that they do, and guessed says that it has not always been so.
	traced, guessed bool
	// traces have come since the last guess, and misses since the last trace.
	traces, misses int
}

func (n *namespace) trace() {
	n.traces++
	n.misses = 0
	if !n.guessed || n.traces >= convincingTraces {
		n.traced = true
	}
}

func (n *namespace) miss() {
	n.misses++
	if !n.traced || n.misses >= min(n.traces, mostMisses) {
		*n = namespace{guessed: true}
	}
}

// census works out whose the processes on one GPU are. The zero value knows none.
//
// Where the lists have our own pids, /proc tells. In a container they have the
// host's, and processes are matched by elimination: one can only belong to a user
// that ran when it appeared, runs for as long as it stays, and has no other. Nothing
// is assumed about the pids themselves, and a process that could belong to
// several users is given to none.
type census struct {
	users     []*user
	processes map[int]*process
	namespace
	// unexplained says that there was memory in no list while a user ran.
	unexplained bool
	// unlistedFor counts the samples of utilisation in a row that a pid has been in, and in no list.
	unlistedFor map[int]int
}

// enter starts a user.
func (c *census) enter(now time.Time, root int) *user {
	u := &user{root: root, began: now}
	c.users = append(c.users, u)
	return u
}

// hostPIDs reports whether the lists have pids from outside our namespace.
func (c *census) hostPIDs() bool { return c.guessed && !c.traced }

// blind reports whether the lists leave our processes out.
func (c *census) blind() bool { return c.unexplained && !c.traced && !c.guessed }

// take reads a listing. It returns the peaks that were owed and are now known.
func (c *census) take(l *listing) []domain.Peak {
	if c.processes == nil {
		c.processes = map[int]*process{}
	}
	for pid, p := range c.processes {
		if _, listed := l.memory[pid]; !listed && p.gone.IsZero() {
			p.gone = l.ended
		}
	}
	// A user whose process /proc knows is no candidate for the rest, so those come first.
	for _, local := range []bool{true, false} {
		for pid, memory := range l.memory {
			if l.lineage[pid].exists != local {
				continue
			}
			if p := c.processes[pid]; p == nil || !p.gone.IsZero() {
				c.processes[pid] = c.arrive(l, l.lineage[pid])
			}
			c.processes[pid].add(l.began, memory)
		}
	}
	for _, p := range c.processes {
		c.narrow(p, l.began)
	}
	for c.match() {
	}
	c.credit(l)
	return c.forget(l.began)
}

// arrive finds who a new process could belong to.
func (c *census) arrive(l *listing, from lineage) *process {
	p := &process{local: from.exists}
	for _, u := range c.users {
		switch {
		case !u.running(l.began) || u.began.After(l.ended):
		case from.root == u.root:
			p.owner = u
		case !from.exists && !c.owns(u):
			p.candidates = append(p.candidates, u)
		}
	}
	if p.owner != nil {
		c.trace()
		c.takeBackGuesses(p.owner)
	} else if len(p.candidates) > 0 {
		c.miss()
	}
	return p
}

// takeBackGuesses is for a user whose own process has been traced.
func (c *census) takeBackGuesses(u *user) {
	for _, p := range c.processes {
		p.ruleOut(u)
		if p.owner == u && !p.local {
			p.owner = nil
		}
	}
}

func (p *process) ruleOut(u *user) {
	p.candidates = slices.DeleteFunc(p.candidates, func(candidate *user) bool { return candidate == u })
}

func (c *census) owns(u *user) bool {
	for _, p := range c.processes {
		if p.owner == u && p.gone.IsZero() {
			return true
		}
	}
	return false
}

// narrow rules out the users that a process has outlived, or that have outlived it.
func (c *census) narrow(p *process, now time.Time) {
	ruledOut := func(u *user) bool {
		if p.gone.IsZero() {
			return !u.running(now)
		}
		return p.settled(now) && u.running(p.gone.Add(lateEnd))
	}
	p.candidates = slices.DeleteFunc(p.candidates, func(u *user) bool { return c.traced || ruledOut(u) })
	wronglyMatched := c.traced && !p.local
	if p.owner != nil && p.gone.IsZero() && (wronglyMatched || !p.owner.running(now)) {
		p.owner = nil
	}
}

// settled reports whether a process has been gone for so long that its user must have ended.
func (p *process) settled(now time.Time) bool { return !p.gone.IsZero() && now.Sub(p.gone) >= lateEnd }

// match gives each process that has one candidate left to that user, and reports whether there was any.
func (c *census) match() bool {
	var matched []*process
	for _, p := range c.processes {
		if len(p.candidates) == 1 {
			p.owner = p.candidates[0]
			p.candidates = nil
			matched = append(matched, p)
		}
	}
	for _, p := range matched {
		u := p.owner
		if !p.gone.IsZero() && p.peak > u.peak {
			u.sightings = p.sightings
		}
		for _, other := range c.processes {
			other.ruleOut(u)
		}
	}
	return len(matched) > 0
}

// credit gives each user the memory of its processes.
func (c *census) credit(l *listing) {
	owned := map[*user]domain.Bytes{}
	for pid, memory := range l.memory {
		owned[c.processes[pid].owner] += memory
	}
	for _, u := range c.users {
		u.memory = owned[u]
		if u.memory > 0 {
			u.add(l.began, u.memory)
		}
		if u.running(l.ended) && l.unlisted >= smallestContext {
			c.unexplained = true
		}
	}
}

// forget drops what no later list can shed light on.
func (c *census) forget(now time.Time) (peaks []domain.Peak) {
	wanted := map[*user]bool{}
	for pid, p := range c.processes {
		if p.settled(now) {
			delete(c.processes, pid)
			continue
		}
		for _, u := range p.candidates {
			wanted[u] = true
		}
	}
	paid := map[domain.Attempt]domain.Bytes{}
	c.users = slices.DeleteFunc(c.users, func(u *user) bool {
		done := !u.running(now) && !wanted[u]
		if done && u.owed != nil && u.knownPeak() > 0 {
			paid[*u.owed] = max(paid[*u.owed], u.knownPeak())
		}
		return done
	})
	for attempt, peak := range paid {
		peaks = append(peaks, domain.Peak{Attempt: attempt, VRAM: peak})
	}
	for _, u := range c.users {
		if u.owed != nil && paid[*u.owed] > 0 { // by another of the job's runs
			u.owed = nil
		}
	}
	return peaks
}

// foreignMemory returns what other programs had in a listing that has been taken.
func (c *census) foreignMemory(l *listing) (memory domain.Bytes) {
	for pid, used := range l.memory {
		if c.processes[pid].foreign() {
			memory += used
		}
	}
	return memory
}

// strangerSamples is in how many samples in a row a process that no list shows must
// be, to count as another program's. A short job of ours can straddle two.
const strangerSamples = 3

// takeShares takes a sample of utilisation by process, and returns other programs' part of it.
func (c *census) takeShares(shares map[int]float64) (foreign float64) {
	unlisted := map[int]int{}
	for pid, used := range shares {
		p := c.processes[pid]
		if p == nil {
			unlisted[pid] = c.unlistedFor[pid] + 1
		}
		if p != nil && p.foreign() || unlisted[pid] >= strangerSamples {
			foreign += used
		}
	}
	c.unlistedFor = unlisted
	return foreign
}
