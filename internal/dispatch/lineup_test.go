package dispatch

import (
	"math"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rendergate/rendergate/internal/domain"
)

func TestAPlaceIsWithinAJobATenantOfTheOrderOfStarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b bench
		places := map[*Item]int{}
		tenants := rapid.IntRange(1, 6).Draw(t, "tenants")
		for tenant := range tenants {
			took := time.Duration(rapid.IntRange(1, 1000).Draw(t, "milliseconds")) * time.Millisecond
			weight := float64(rapid.IntRange(1, 4).Draw(t, "weight"))
			for range rapid.IntRange(1, 30).Draw(t, "jobs") {
				places[b.add("", strconv.Itoa(tenant), GiB, took, func(it *Item) { it.Weight = weight })] = 0
			}
		}
		for range rapid.IntRange(0, len(places)-1).Draw(t, "started") {
			delete(places, b.round(device(GiB, 1))[0])
		}
		for it := range places {
			places[it], _ = b.Lineup().Ahead(b.Spot(it))
		}
		for before := range len(places) {
			if place := places[b.round(device(GiB, 1))[0]]; math.Abs(float64(place-before)) >= float64(tenants) {
				t.Fatalf("%d jobs started before one that had %d ahead", before, place)
			}
		}
	})
}

func TestAmongManyTenantsALineupServesManyChangesAndIsThenRenewed(t *testing.T) {
	var b bench
	for tenant := range 100 * flowsPerChange {
		b.add("", strconv.Itoa(tenant), GiB, time.Second)
	}
	first := b.Lineup()
	b.add("", "0", GiB, time.Second)
	if b.Lineup() != first {
		t.Error("one job had every tenant summed up again")
	}
	for range 100 {
		b.round()
	}
	if jobs, _ := b.Lineup().AheadOfNew(domain.Batch); jobs != 100*flowsPerChange+1 {
		t.Errorf("the lineup has %d jobs", jobs)
	}
}
