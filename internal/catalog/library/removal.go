package library

import (
	"slices"
	"time"

	"github.com/rendergate/rendergate/internal/catalog"
)

// Removal collects the changes that take out some models, as far as one turn should go.
type Removal struct {
	// Room is how many more models and pictures may go.
	Room    int
	Changes []Change
	// Blobs are the keys of the pictures that go, and of the graves.
	Blobs []string
}

// Drop takes out a model and its pictures, and reports whether there was room
// for them all. If there was not, it takes out only some of the pictures.
func (rm *Removal) Drop(r *Reader, model catalog.Ref) bool {
	var some []Change
	for p := range r.Pictures(model) {
		if rm.Room <= 0 {
			rm.Changes = append(rm.Changes, some...)
			return false
		}
		rm.Room--
		rm.Blobs = append(rm.Blobs, p.Result.Blob.Key)
		some = append(some, Change{Remove: &PictureOf{Model: model, Picture: p}})
	}
	rm.Room--
	rm.Changes = append(rm.Changes, Change{Drop: &model})
	return true
}

// Bury makes a grave for each copy of a model that is being deleted. Keys may be empty, or repeated.
func (rm *Removal) Bury(now time.Time, copies []string) {
	for _, key := range slices.Compact(slices.Sorted(slices.Values(copies))) {
		if key != "" {
			rm.Blobs = append(rm.Blobs, key)
			rm.Changes = append(rm.Changes, Change{Bury: &Grave{Blob: key, Since: catalog.StampOf(now)}})
		}
	}
}
