package dispatch

import (
	"cmp"
	"slices"

	"github.com/rendergate/rendergate/internal/domain"
)

// flowsPerChange is how many flows may be summed up for each change to a queue, so
// that a place costs no more among many tenants. With so few, a Lineup is never stale.
const flowsPerChange = 8

// Lineup sums up a Queue at one moment. It never changes and shares nothing with
// the queue, so places can be worked out from it while the queue moves on.
type Lineup struct {
	classes [domain.Priorities]classSum
}

// classSum says how much of one priority starts before any turn. That is a line
// which bends wherever a flow's first job starts, or its last.
type classSum struct {
	flows map[string]flowSum
	bends []bend
	total amount
}

// amount is some jobs and their work.
type amount struct{ jobs, work float64 }

func (a amount) plus(b amount, times float64) amount {
	return amount{jobs: a.jobs + b.jobs*times, work: a.work + b.work*times}
}

// whole rounds down, but not for the errors of floating point.
func (a amount) whole() (jobs int, work domain.Work) {
	return int(max(a.jobs, 0) + 1e-3), domain.Work(max(a.work, 0))
}

// bend has what starts before a turn, and how fast that grows from there on.
type bend struct {
	turn          float64
	before, slope amount
}

// flowSum is a flow, whose jobs start evenly over a span of turns.
type flowSum struct {
	amount
	first, span float64
}

// Spot is where a job stands among its tenant's own.
type Spot struct {
	tenant   string
	priority domain.Priority
	turn     float64
	// own is what its tenant has before it.
	own amount
}

// Lineup sums up the queue.
func (q *Queue) Lineup() *Lineup {
	flows := len(q.classes[domain.Interactive].flows) + len(q.classes[domain.Batch].flows)
	if q.lineup != nil && q.changes*flowsPerChange < max(flows, 1) {
		return q.lineup
	}
	q.lineup = &Lineup{}
	q.changes = 0
	for p := range q.classes {
		q.lineup.classes[p] = q.classes[p].sum()
	}
	return q.lineup
}

func (c *class) sum() classSum {
	s := classSum{flows: map[string]flowSum{}}
	for tenant, f := range c.flows {
		if len(f.items) == 0 {
			continue
		}
		sum := f.sum()
		s.flows[tenant] = sum
		s.total = s.total.plus(sum.amount, 1)
		s.bends = append(s.bends,
			bend{turn: sum.first, slope: amount{}.plus(sum.amount, 1/sum.span)},
			bend{turn: sum.first + sum.span, slope: amount{}.plus(sum.amount, -1/sum.span)},
		)
	}
	slices.SortFunc(s.bends, func(a, b bend) int { return cmp.Compare(a.turn, b.turn) })
	for i := 1; i < len(s.bends); i++ { // so far each has only its change of slope
		b, last := &s.bends[i], &s.bends[i-1]
		b.before = last.at(b.turn)
		b.slope = b.slope.plus(last.slope, 1)
	}
	return s
}

func (b *bend) at(turn float64) amount { return b.before.plus(b.slope, turn-b.turn) }

// sum takes a flow that has jobs.
func (f *flow) sum() flowSum {
	return flowSum{
		amount: amount{jobs: float64(len(f.items)), work: float64(f.work)},
		first:  f.served,
		span:   max(float64(f.work)/f.items[0].Weight, 1),
	}
}

// othersBefore returns what the other tenants start before a turn.
func (s *classSum) othersBefore(turn float64, tenant string) amount {
	i, _ := slices.BinarySearchFunc(s.bends, turn, func(b bend, turn float64) int { return cmp.Compare(b.turn, turn) })
	if i == 0 {
		return amount{}
	}
	all := s.total
	if i < len(s.bends) {
		all = s.bends[i-1].at(turn)
	}
	own, present := s.flows[tenant]
	if !present {
		return all
	}
	return all.plus(own.amount, -min(max((turn-own.first)/own.span, 0), 1))
}

// Spot takes a job that is in the queue.
func (q *Queue) Spot(it *Item) Spot {
	f := q.classes[it.Job.Priority].flows[it.Job.Tenant]
	index, _ := slices.BinarySearchFunc(f.items, it, compareItems)
	sum, part := f.sum(), float64(index)/float64(len(f.items))
	return Spot{
		tenant:   f.tenant,
		priority: it.Job.Priority,
		turn:     sum.first + part*sum.span,
		own:      amount{jobs: float64(index), work: part * sum.work},
	}
}

// Ahead estimates how many jobs will start before the one at a spot, and their work.
func (l *Lineup) Ahead(s Spot) (jobs int, work domain.Work) {
	ahead := s.own.plus(l.classes[s.priority].othersBefore(s.turn, s.tenant), 1)
	return ahead.plus(l.moreUrgentThan(s.priority), 1).whole()
}

// AheadOfNew returns the most that can start before a job which has no spot yet.
func (l *Lineup) AheadOfNew(p domain.Priority) (jobs int, work domain.Work) {
	return l.moreUrgentThan(p + 1).whole()
}

func (l *Lineup) moreUrgentThan(p domain.Priority) (sum amount) {
	for _, c := range l.classes[:p] {
		sum = sum.plus(c.total, 1)
	}
	return sum
}
