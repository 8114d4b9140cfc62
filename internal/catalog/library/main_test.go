package library

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

// size is that of every model and picture.
const size = 10 * domain.KiB

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return dawn.Add(time.Duration(minutes) * time.Minute) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a library, and the log that it has been given.
type rig struct {
	*Library
	t     *testing.T
	path  string
	log   []Change
	jobs  *catalog.Catalog
	count uint64
	names map[string]string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "index"), jobs: catalog.New(), names: map[string]string{}}
	r.open()
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func (r *rig) open() {
	r.t.Helper()
	var err error
	r.Library, err = Open(r.path)
	must(r.t, err)
	r.db.NoSync = true
}

// ref takes a name such as "acme/chair".
func (r *rig) ref(name string) catalog.Ref {
	tenant, model, _ := strings.Cut(name, "/")
	ref := catalog.Ref{Tenant: tenant, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(model)))}
	r.names[ref.SHA256] = model
	return ref
}

func views(widths ...int) (all []domain.Picture) {
	for _, width := range widths {
		all = append(all, domain.Picture{Width: width})
	}
	return all
}

// done returns a job that has drawn a view for each width.
func (r *rig) done(model string, minute int, widths ...int) *domain.Job {
	ref := r.ref(model)
	r.count++
	job := &domain.Job{
		Revision: r.count,
		ID:       fmt.Sprint("job", r.count),
		State:    api.Done,
		Tenant:   ref.Tenant,
		Model:    domain.Model{SHA256: ref.SHA256, Blob: domain.Blob{Key: model, Size: size}},
		Views:    views(widths...),
		Renderer: "gl",
		Version:  "1",
		Finished: at(minute),
	}
	for _, width := range widths {
		job.Results = append(job.Results, domain.Result{Blob: domain.Blob{Key: fmt.Sprintf("%05d-%d", r.count, width), Size: size}, Width: width})
	}
	return job
}

func (r *rig) read(f func(*Reader)) {
	r.t.Helper()
	must(r.t, r.Read(func(reader *Reader) error {
		f(reader)
		return nil
	}))
}

func (r *rig) apply(changes ...Change) {
	r.t.Helper()
	r.log = append(r.log, changes...)
	must(r.t, r.Apply(changes, queue.Position{Sequence: uint64(len(r.log))}))
}

// commit returns the number of changes.
func (r *rig) commit(decide func(*Reader) []Change) int {
	r.t.Helper()
	var changes []Change
	r.read(func(reader *Reader) { changes = decide(reader) })
	r.apply(changes...)
	return len(changes)
}

func (r *rig) file(jobs ...*domain.Job) {
	r.t.Helper()
	var records []catalog.Record
	for _, job := range jobs {
		records = append(records, catalog.Record{Job: job})
	}
	r.commit(func(reader *Reader) []Change { return reader.File(records) })
}

func (r *rig) pin(model string) {
	r.t.Helper()
	r.commit(func(reader *Reader) []Change {
		m := reader.Model(r.ref(model))
		m.Pinned = true
		return []Change{{Keep: m}}
	})
}

func (r *rig) wait(model string) {
	job := r.done(model, 0)
	job.State = api.Queued
	r.jobs.AddJob(job)
}

func (r *rig) found(model string, widths ...int) catalog.Found {
	r.t.Helper()
	found, err := r.Find(r.ref(model), views(widths...))
	must(r.t, err)
	return found
}

// hit returns the number of changes that it takes.
func (r *rig) hit(model string, width, minute int, maxAge time.Duration) int {
	r.t.Helper()
	hit := PictureOf{Model: r.ref(model), Picture: &r.found(model, width).Pictures[0][0]}
	return r.commit(func(reader *Reader) []Change { return reader.Mark(at(minute), maxAge, []PictureOf{hit}) })
}

// contents lists each model with the widths of its pictures, and checks the counts against them.
func (r *rig) contents() string {
	r.t.Helper()
	var all []string
	items := 0
	r.read(func(reader *Reader) {
		for s := range reader.sections("") {
			var want account
			ordered := 0
			for m := range reader.Models(s.name, "") {
				var widths []int
				for p := range reader.Pictures(m.Ref) {
					widths = append(widths, p.Result.Width)
				}
				slices.Sort(widths)
				all = append(all, fmt.Sprint(s.name, "/", r.names[m.SHA256], widths))
				items += 1 + len(widths)
				ordered += len(widths)
				want.Bytes += size * domain.Bytes(len(widths))
				if m.Pinned {
					want.Pinned += size
				} else {
					want.Bytes += size
					ordered++
				}
			}
			if got := *reader.account(s); got != want || want == (account{}) || s.models.Stats().KeyN+s.pictures.Stats().KeyN != ordered {
				r.t.Errorf("%s has the account %+v, want %+v, or its order is wrong", s.name, got, want)
			}
		}
		if blobs := reader.tx.Bucket(blobsBucket).Stats().KeyN; blobs != items || r.State().Items != items {
			r.t.Errorf("%d items are counted as %d, with %d blobs", items, r.State().Items, blobs)
		}
	})
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (r *rig) want(contents string) {
	r.t.Helper()
	if got := r.contents(); got != contents {
		r.t.Errorf("it has %q, want %q", got, contents)
	}
}
