package library

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
)

func TestEachMakersNewestPictureIsFound(t *testing.T) {
	r := newRig(t)
	old, newer, upgraded := r.done("acme/chair", 0, 1, 2), r.done("acme/chair", 1, 1), r.done("acme/chair", 2, 1)
	upgraded.Version = "2"
	r.file(old, newer, upgraded, r.done("rival/chair", 0, 3))
	found := r.found("acme/chair", 1, 2, 3)
	var jobs []string
	for _, p := range slices.Concat(found.Pictures...) {
		jobs = append(jobs, p.Job+"@"+p.Version)
	}
	slices.Sort(jobs[:2])
	if want := []string{"job2@1", "job3@2", "job1@1"}; !slices.Equal(jobs, want) || found.Any == nil {
		t.Errorf("got %v, want %v", jobs, want)
	}
	if other := r.found("third/chair", 1); other.Model != nil || other.Any != nil {
		t.Errorf("another tenant finds %+v", other)
	}
}

func TestEveryViewIsFoundWhereverItLiesInTheFile(t *testing.T) {
	r := newRig(t)
	for i := range 100 {
		r.file(r.done(fmt.Sprint("acme/", i), 0, 1, 2, 3), r.done(fmt.Sprint("acme/", i), 0, 1, 2, 3))
	}
	for i := range 100 {
		for _, pictures := range r.found(fmt.Sprint("acme/", i), 1, 2, 3).Pictures {
			if len(pictures) != 1 || pictures[0].Job != fmt.Sprint("job", 2*i+2) {
				t.Fatalf("model %d has %+v", i, pictures)
			}
		}
	}
}

func TestADeletedModelIsNotBroughtBackByAJobThatWasUnderWay(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/chair", 0, 1), r.done("rival/chair", 0, 1))
	r.found("acme/chair", 1) // which is remembered
	r.commit(func(reader *Reader) []Change {
		rm := Removal{Room: 10}
		rm.Drop(reader, r.ref("acme/chair"))
		rm.Bury(dawn, []string{"acme/chair", "", "acme/chair"})
		return rm.Changes
	})
	r.file(r.done("acme/chair", 1, 2))
	r.want("rival/chair[1]")
	if found := r.found("acme/chair", 1); found.Model != nil {
		t.Errorf("it still finds %+v", found)
	}
	again := r.done("acme/chair", 2, 3)
	again.Model.Blob.Key = "sent again"
	r.file(again)
	r.want("acme/chair[3] rival/chair[1]")

	for _, c := range []struct{ days, forgotten int }{{6, 0}, {8, 1}, {9, 0}} {
		if n := r.commit(func(reader *Reader) []Change { return reader.OldGraves(dawn.AddDate(0, 0, c.days), 10) }); n != c.forgotten {
			t.Errorf("after %d days %d graves are forgotten", c.days, n)
		}
	}
}

func TestOnlyItsTenantRegistersAModel(t *testing.T) {
	r := newRig(t)
	job := r.done("acme/chair", 0, 1)
	job.Edition = "1"
	r.file(job)
	r.want("")
	if r.State().Filed != job.Revision {
		t.Errorf("it has filed up to %d", r.State().Filed)
	}
}

func TestASourceThatKeepsChangingLeavesFewPictures(t *testing.T) {
	r := newRig(t)
	r.file(r.done("acme/chair", 0))
	for edition := range 10 {
		job := r.done("acme/chair", edition, 1)
		job.Edition = fmt.Sprint(edition)
		r.file(job)
	}
	r.want("acme/chair[1 1 1]")
	if got := r.found("acme/chair", 1).Earlier(views(1), "gl"); got.Edition != "9" {
		t.Errorf("the newest is %+v", got)
	}
}

func TestAnUploadOfFormat1IsFiledUnlessItIsAnEcho(t *testing.T) {
	r := newRig(t)
	var records []catalog.Record
	for _, name := range []string{"acme/chair", "acme/echo"} {
		up := &domain.Upload{Revision: 7, Tenant: "acme", Model: r.done(name, 0).Model, Pinned: true, Stored: at(3), Echo: name == "acme/echo"}
		records = append(records, catalog.Record{Upload: up})
	}
	r.commit(func(reader *Reader) []Change { return reader.File(records) })
	r.want("acme/chair[]")
	if m := r.found("acme/chair").Model; !m.Listed || !m.Pinned || m.Used != catalog.StampOf(at(3)) {
		t.Errorf("got %+v", m)
	}
}

func TestTheIndexOutlastsARestartAndADamagedOneStartsEmpty(t *testing.T) {
	r := newRig(t)
	job := r.done("acme/chair", 0, 1)
	job.Profile.Used = []string{"not UTF-8: \xff"}
	r.file(job)
	before := r.State()
	must(t, r.Close())
	r.open()
	r.want("acme/chair[1]")
	if r.State() != before {
		t.Errorf("it is at %+v, want %+v", r.State(), before)
	}
	whole, err := os.ReadFile(r.path)
	must(t, err)
	for _, damaged := range [][]byte{make([]byte, 1<<20), []byte("short"), whole[:2*os.Getpagesize()-1]} {
		must(t, r.Close())
		must(t, os.WriteFile(r.path, damaged, 0o600))
		r.open()
		if r.State() != (State{Layout: layout}) {
			t.Errorf("it is at %+v", r.State())
		}
	}
}

func TestACopyMakesTheSameLibraryWhateverChangesMeanwhile(t *testing.T) {
	for seed := range uint64(20) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		change := func() {
			name := fmt.Sprint("t", random.IntN(3), "/", random.IntN(6))
			switch random.IntN(12) {
			case 0:
				r.apply(Change{Drop: new(r.ref(name))}, Change{Bury: &Grave{Blob: fmt.Sprint("grave", r.count)}})
			case 1:
				r.commit(func(reader *Reader) []Change { return reader.Surplus(at(1000), 60*size, r.jobs, 5) })
			case 2:
				r.file(r.done(name, 0))
				r.pin(name)
			default:
				r.file(r.done(name, random.IntN(100), 1+random.IntN(4)))
			}
		}
		for range 100 {
			change()
		}
		r.log = nil
		for cursor := (Cursor{}); !cursor.Done; change() {
			r.commit(func(reader *Reader) (changes []Change) {
				changes, cursor = reader.Copy(cursor, 3)
				return changes
			})
		}
		copied := newRig(t)
		copied.names = r.names
		copied.apply(r.log...)
		copied.want(r.contents())
		graves := func(r *rig) int {
			return r.commit(func(reader *Reader) []Change { return reader.OldGraves(dawn, 1000) })
		}
		if copied.State().Filed != r.State().Filed || graves(copied) != graves(r) {
			t.Errorf("seed %d: the copy is at %+v, or lacks a grave", seed, copied.State())
		}
	}
}
