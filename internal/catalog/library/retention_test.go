package library

import (
	"fmt"
	"testing"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
)

func (r *rig) age(minute int) {
	r.t.Helper()
	r.commit(func(reader *Reader) []Change { return reader.Aged(at(minute), at(minute-60), r.jobs, 100) })
}

func (r *rig) squeeze(things domain.Bytes) {
	r.t.Helper()
	r.commit(func(reader *Reader) []Change { return reader.Surplus(at(100), things*size, r.jobs, 100) })
}

func TestAModelAgesFromItsLastUseAndTakesItsPicturesWithIt(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/cold", 0, 1), r.done("acme/hot", 0, 1, 2), r.done("acme/pinned", 0, 1), r.done("acme/waiting", 0, 1))
	r.pin("acme/pinned")
	r.wait("acme/waiting")
	r.hit("acme/hot", 1, 30, time.Hour)
	r.age(60)
	r.want("acme/cold[1] acme/hot[1 2] acme/pinned[1] acme/waiting[1]")
	r.age(61)
	r.want("acme/hot[1 2] acme/pinned[1] acme/waiting[1]")
	r.age(91)
	r.want("acme/pinned[1] acme/waiting[1]")
}

func TestAModelWithManyPicturesGoesInSeveralTurns(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/chair", 0, 1, 2, 3, 4, 5))
	for _, left := range []int{4, 2, 0} {
		r.commit(func(reader *Reader) []Change { return reader.Aged(at(100), at(50), r.jobs, 2) })
		if r.State().Items != left {
			t.Errorf("%d items are left, want %d", r.State().Items, left)
		}
	}
	r.want("")
}

func TestAModelWhoseJobHasJustEndedIsNotEvictedBeforeThatIsFiled(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/chair", 0))
	r.jobs.AddJob(r.done("acme/chair", 100, 1))
	r.squeeze(0)
	r.age(100)
	r.want("acme/chair[]")
}

func TestMostHitsWriteNothing(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/old", -10000, 1), r.done("acme/hot", 0, 1))
	marks := 0
	for minute := range 24 * 60 {
		marks += r.hit("acme/hot", 1, minute, 24*time.Hour) / 2
	}
	if marks != 9 {
		t.Errorf("a day of hits took %d marks", marks)
	}
}

func TestAFloodCostsOnlyItsOwnTenant(t *testing.T) {
	r := newRig(t)
	r.file(r.done("shop/chair", 0, 1, 2, 3))
	for i := range 20 {
		r.file(r.done(fmt.Sprint("flood/", i), 10+i, 1))
	}
	r.squeeze(8)
	r.want("flood/18[1] flood/19[1] shop/chair[1 2 3]")
}

func TestATenantOverItsShareLosesWhatItUsedLeastRecently(t *testing.T) {
	r := newRig(t)
	r.file(r.done("shop/chair", 0, 1, 2), r.done("shop/table", 1, 1), r.done("shop/lamp", 2, 1))
	r.hit("shop/chair", 2, 10, 24*time.Hour)
	r.squeeze(6)
	r.want("shop/chair[2] shop/lamp[1] shop/table[1]")
	r.squeeze(3)
	r.want("shop/chair[2] shop/lamp[]")
}

func TestWhatIsFreshStaysAndIsNotPaidForByOthers(t *testing.T) {
	r := newRig(t)
	r.file(r.done("shop/chair", 0, 1), r.done("flood/new", 100, 1, 2, 3, 4, 5))
	r.squeeze(4)
	r.want("flood/new[1 2 3 4 5] shop/chair[1]")
}

func TestPinnedAndBusyModelsAreEachLeftOutOnce(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/both", 0, 1), r.done("acme/busy", 1, 1), r.done("acme/plain", 2, 1))
	r.pin("acme/both")
	r.wait("acme/both")
	r.wait("acme/busy")
	r.squeeze(4)
	r.want("acme/both[1] acme/busy[1] acme/plain[1]")
	r.squeeze(3)
	r.want("acme/both[] acme/busy[1] acme/plain[1]")
	r.squeeze(0)
	r.want("acme/both[] acme/busy[]")
}
