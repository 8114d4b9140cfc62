package dispatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

const GiB = domain.GiB

var now = time.Unix(1e9, 0)

// bench is one cluster whose jobs cost what their records say.
type bench struct {
	Queue
	added int64
}

func (b *bench) add(id, tenant string, memory domain.Bytes, took time.Duration, changes ...func(*Item)) *Item {
	b.added++
	it := &Item{
		Job:    &domain.Job{ID: id, Tenant: tenant, Cost: domain.Cost{VRAM: memory, Work: domain.Work(took)}, Deadline: now.Add(time.Hour)},
		Charge: domain.Work(took), Rank: b.added, Weight: 1,
	}
	for _, change := range changes {
		change(it)
	}
	b.Add(it)
	return it
}

func batch(it *Item) { it.Job.Priority = domain.Batch }

func price(it *Item, _ *Device) (Demand, bool) {
	return Demand{Cost: it.Job.Cost, Need: it.Job.Cost.VRAM, Duration: time.Duration(it.Job.Cost.Work)}, true
}

func device(size domain.Bytes, slots int, runs ...Run) *Device {
	ram := 64 * GiB
	d := &Device{Card: &Card{Room: size, Slots: slots, Runs: runs}, RAM: &ram, Allowance: math.MaxInt64 / 2, Capacity: size, Speed: 1}
	for _, run := range runs {
		d.Card.Room -= run.Frees
	}
	return d
}

func running(memory domain.Bytes, left time.Duration) Run {
	return Run{End: now.Add(left), Reserved: domain.Cost{VRAM: memory}, Frees: memory}
}

func (b *bench) round(devices ...*Device) (started []*Item) {
	for _, s := range Round(now, []*Pool{{Queue: &b.Queue, Devices: devices, Price: price}}) {
		b.Remove(s.Item)
		started = append(started, s.Item)
	}
	return started
}

func wantStarted(t *testing.T, started []*Item, want string) {
	t.Helper()
	var ids []string
	for _, it := range started {
		ids = append(ids, it.Job.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("started %q, want %q", got, want)
	}
}

// shares starts n jobs one at a time, and returns each group's share of their work.
func (b *bench) shares(n int, group func(*Item) string) map[string]float64 {
	shares, all := map[string]float64{}, 0.0
	for range n {
		it := b.round(device(GiB, 1))[0]
		shares[group(it)] += it.Charge.Seconds()
		all += it.Charge.Seconds()
	}
	for name := range shares {
		shares[name] /= all
	}
	return shares
}

func tenantOf(it *Item) string { return it.Job.Tenant }

func wantShare(t *testing.T, shares map[string]float64, name string, want float64) {
	t.Helper()
	if math.Abs(shares[name]-want) > 0.02 {
		t.Errorf("the shares are %v; want %g for %s, within 0.02", shares, want, name)
	}
}

func TestTenantsShareWorkByWeightWhateverTheSizeOfTheirJobs(t *testing.T) {
	var b bench
	for i := range 2000 {
		b.add(fmt.Sprint("s", i), "small", 1, 100*time.Millisecond)
		b.add(fmt.Sprint("l", i), "large", 1, time.Second, func(it *Item) { it.Weight = 3 })
	}
	wantShare(t, b.shares(600, tenantOf), "large", 0.75)
}

func TestAnIdleTenantSavesUpNoCredit(t *testing.T) {
	var b bench
	for i := range 1000 {
		b.add(fmt.Sprint("e", i), "early", 1, time.Second)
	}
	b.shares(500, tenantOf)
	for i := range 1000 {
		b.add(fmt.Sprint("l", i), "late", 1, time.Second)
	}
	wantShare(t, b.shares(100, tenantOf), "late", 0.5)
}

func TestBatchGetsATenthUnderAnInteractiveFlood(t *testing.T) {
	var b bench
	for i := range 1000 {
		b.add(fmt.Sprint("b", i), "a", 1, time.Second, batch)
		b.add(fmt.Sprint("i", i), "a", 1, time.Second)
	}
	wantShare(t, b.shares(500, func(it *Item) string { return it.Job.Priority.String() }), "batch", 0.1)
}

func TestOnlyJobsThatCannotDelayAnEarmarkBackfill(t *testing.T) {
	var b bench
	large := b.add("large", "a", 7*GiB, time.Second)
	late := b.add("late", "a", 2*GiB, time.Minute)
	b.add("short", "a", 2*GiB, time.Second)
	b.add("spare", "a", GiB, time.Minute)
	wantStarted(t, b.round(device(8*GiB, 8, running(4*GiB, 5*time.Second))), "short spare")
	if b.Waits(large) != api.CodeWaitingForMemory || b.Waits(late) != api.CodeWaitingForTurn {
		t.Errorf("they wait for %s and %s", b.Waits(large), b.Waits(late))
	}
}

func TestNothingIsEarmarkedWhereOurOwnJobsEndingWouldNotHelp(t *testing.T) {
	var b bench
	b.add("large", "a", 7*GiB, time.Second)
	b.add("small", "a", GiB, time.Minute)
	shared := device(4*GiB, 8, running(GiB, 5*time.Second))
	wantStarted(t, b.round(shared), "small")
}

func TestKeptRoomAndExtraSlotsAreForLightJobs(t *testing.T) {
	var b bench
	b.add("heavy", "noisy", GiB, time.Second)
	b.add("light", "quiet", GiB, time.Second, func(it *Item) { it.Light = true })
	d := device(8*GiB, 1, running(7*GiB, time.Minute))
	d.Card.Kept = GiB
	wantStarted(t, b.round(d), "light")
}

func TestLightJobsKeepTheirExtraSlotsWhenTheSlotsShrink(t *testing.T) {
	var b bench
	b.add("heavy", "noisy", 1, time.Second)
	for _, name := range []string{"first", "second", "third"} {
		b.add(name, "quiet", 1, time.Second, func(it *Item) { it.Light = true })
	}
	leftOver := slices.Repeat([]Run{running(1, time.Minute)}, 12)
	wantStarted(t, b.round(device(8*GiB, 4, leftOver...)), "first second")
}

func TestALimitStopsOnlyItsOwnJobs(t *testing.T) {
	var b bench
	limit := &Limit{MaxRunning: 1}
	limited := func(it *Item) { it.Limits[1] = limit }
	b.add("first", "a", 1, time.Second, limited)
	second := b.add("second", "a", 1, time.Second, limited)
	b.add("free", "a", 1, time.Second)
	wantStarted(t, b.round(device(GiB, 8)), "first free")
	if b.Waits(second) != api.CodeWaitingForLimit {
		t.Errorf("it waits for %s", b.Waits(second))
	}
}

func TestAJobPastItsDeadlineTakesNoDevice(t *testing.T) {
	var b bench
	b.add("late", "a", 1, time.Second, func(it *Item) { it.Job.Deadline = now })
	wantStarted(t, b.round(device(GiB, 8)), "")
}

func TestARoundNeverPromisesMoreThanThereIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Map(rapid.Int64Range(1, 80), func(n int64) domain.Bytes { return domain.Bytes(n) * GiB / 10 })
		var b bench
		for i := range rapid.IntRange(0, 60).Draw(t, "jobs") {
			b.add(fmt.Sprint(i), fmt.Sprint(i%3), size.Draw(t, "memory"), time.Duration(rapid.IntRange(1, 20).Draw(t, "took"))*time.Second, func(it *Item) {
				it.Job.Priority, it.Light = domain.Priority(i%2), i%7 == 0
			})
		}
		var devices []*Device
		room := map[*Card]domain.Bytes{}
		for range rapid.IntRange(1, 3).Draw(t, "cards") {
			d := device(10*GiB, rapid.IntRange(2, 8).Draw(t, "slots"), running(size.Draw(t, "running"), 5*time.Second))
			twin := *d // a second worker on the same card
			devices, room[d.Card] = append(devices, d, &twin), d.Card.Room
		}
		var seen []*Item
		for _, s := range Round(now, []*Pool{{Queue: &b.Queue, Devices: devices, Price: price}}) {
			card := s.Device.Card
			room[card] -= s.Demand.VRAM
			overfull := room[card] < 0 || len(card.Runs) > card.Slots+extraSlots
			if overfull || s.Demand.VRAM < s.Item.Job.Cost.VRAM || slices.Contains(seen, s.Item) {
				t.Fatalf("job %s was given %v, which leaves %v on a card with %d jobs", s.Item.Job.ID, s.Demand.VRAM, room[card], len(card.Runs))
			}
			seen = append(seen, s.Item)
		}
	})
}

// BenchmarkRoundScales times a round in which a quarter of each card has just
// come free, at two sizes of fleet and queue.
func BenchmarkRoundScales(b *testing.B) {
	median := func(gpus, jobs int) time.Duration {
		random := rand.New(rand.NewPCG(1, 1))
		var q bench
		for i := range jobs {
			memory := min(domain.MiB.Times(300/(1-random.Float64())), 8*GiB)
			q.add(fmt.Sprint(i), fmt.Sprint(i%50), memory, time.Second+time.Duration(random.IntN(1e9)), func(it *Item) { it.Job.Priority = domain.Priority(i / 50 % 2) })
		}
		times := make([]time.Duration, 101)
		for n := range times {
			pool := &Pool{Queue: &q.Queue, Price: price}
			for i := range gpus {
				pool.Devices = append(pool.Devices, device(12*GiB, 8, running(3*GiB, time.Second), running(3*GiB, 2*time.Second), running(3*GiB, 3*time.Second)))
				pool.Devices[i].Index = i
			}
			start := time.Now()
			starts := Round(now, []*Pool{pool})
			for _, s := range starts {
				q.Remove(s.Item)
			}
			times[n] = time.Since(start)
			if len(starts) < gpus/2 {
				b.Fatalf("only %d jobs started on %d GPUs", len(starts), gpus)
			}
			for _, s := range starts {
				q.Add(s.Item) // in its old place, so that every round has the same choice
			}
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	small, large := median(64, 10_000), median(640, 100_000)
	b.ReportMetric(float64(small.Microseconds()), "µs/64-GPUs")
	b.ReportMetric(float64(large.Microseconds()), "µs/640-GPUs")
	ratio := float64(large) / float64(small)
	b.ReportMetric(ratio, "large/small")
	if ratio > 15 {
		b.Errorf("the ratio is %.1f; the target is at most 15", ratio)
	}
}
