package engine

import (
	"container/heap"
	"time"
)

// agenda keeps jobs in the order of some time, so that finding the earliest takes
// no look at the others. The zero value is empty.
type agenda []*appointment

// appointment is a job's place on one agenda.
type appointment struct {
	// entry is nil while it is not on the agenda.
	entry *entry
	// at is in Unix nanoseconds, which take a third of the room of a time.Time.
	at    int64
	index int
}

// set puts a job on the agenda, or moves it.
func (g *agenda) set(a *appointment, en *entry, at time.Time) {
	g.cancel(a)
	a.entry = en
	a.at = at.UnixNano()
	heap.Push(g, a)
}

// cancel takes a job off the agenda, if it is on it.
func (g *agenda) cancel(a *appointment) {
	if a.entry != nil {
		heap.Remove(g, a.index)
		a.entry = nil
	}
}

// overdue returns the earliest job and how long ago its time came, or nil if nobody's has.
func (g *agenda) overdue(now time.Time) (*entry, time.Duration) {
	if len(*g) == 0 || (*g)[0].at > now.UnixNano() {
		return nil, 0
	}
	first := (*g)[0]
	return first.entry, time.Duration(now.UnixNano() - first.at)
}

func (g *agenda) Len() int { return len(*g) }

func (g *agenda) Less(i, j int) bool { return (*g)[i].at < (*g)[j].at }

func (g *agenda) Swap(i, j int) {
	all := *g
	all[i], all[j] = all[j], all[i]
	all[i].index = i
	all[j].index = j
}

func (g *agenda) Push(value any) {
	a := value.(*appointment)
	a.index = len(*g)
	*g = append(*g, a)
}

func (g *agenda) Pop() any {
	all, last := *g, len(*g)-1
	a := all[last]
	all[last] = nil
	*g = all[:last]
	return a
}
