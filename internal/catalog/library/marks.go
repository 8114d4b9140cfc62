package library

import (
	"time"

	"github.com/rendergate/rendergate/internal/catalog"
)

// A hit writes nothing. Hits are collected, and a model or a picture is marked as
// used only once its last mark is old enough to matter to retention.
const (
	// ageGrain lets a model that is in use get a tenth of the way to max_age.
	ageGrain = 10
	// orderGrain keeps whatever is in use among the latest quarter of its tenant's time.
	orderGrain = 4
)

// Mark returns the changes that note some hits, as far as marks are due.
func (r *Reader) Mark(now time.Time, maxAge time.Duration, hits []PictureOf) (changes []Change) {
	grains, marked := map[string]time.Duration{}, map[catalog.Ref]bool{}
	for _, hit := range hits {
		s := r.section(hit.Model.Tenant)
		if s == nil {
			continue
		}
		if grains[s.name] == 0 {
			grains[s.name] = min(maxAge/ageGrain, max(now.Sub(s.oldestUse().Time()), catalog.FetchTime)/orderGrain)
		}
		if now.Sub(hit.Picture.Used.Time()) < grains[s.name] {
			continue
		}
		key := pictureKey(hit.Model.SHA256, hit.Picture)
		p := decode[catalog.Picture](r, s.items.Get(key))
		if p == nil {
			continue
		}
		if !marked[hit.Model] {
			marked[hit.Model] = true
			changes = append(changes, renew(r.modelAt(s, key), now))
		}
		p.Used = max(p.Used, catalog.StampOf(now))
		changes = append(changes, Change{Add: &PictureOf{Model: hit.Model, Picture: p}})
	}
	return changes
}

func renew(m *catalog.Model, now time.Time) Change {
	m.Used = max(m.Used, catalog.StampOf(now))
	return Change{Keep: m}
}

// oldestUse returns that of whatever retention would take first, or 0 if it can take nothing.
func (s *section) oldestUse() catalog.Stamp {
	for key := range s.leastUsed() {
		return stampIn(key)
	}
	return 0
}
