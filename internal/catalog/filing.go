package catalog

import (
	"cmp"
	"slices"

	"github.com/rendergate/rendergate/internal/domain"
)

// Record is a finished job, or else an upload as format 1 stored it.
type Record struct {
	Job    *domain.Job
	Upload *domain.Upload
}

// Revision is its place in the job stream.
func (r Record) Revision() uint64 {
	if r.Job != nil {
		return r.Job.Revision
	}
	return r.Upload.Revision
}

func (r Record) blobs() []domain.Blob {
	if r.Job != nil {
		return r.Job.Blobs()
	}
	return []domain.Blob{r.Upload.Model.Blob}
}

// AddUpload takes an upload's record. It serves only to be filed.
func (c *Catalog) AddUpload(up *domain.Upload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if up.Revision > c.filed {
		c.addUnfiled(Record{Upload: up})
		c.lastUpload = max(c.lastUpload, up.Revision)
	}
}

// HasUploads reports whether any upload's record has yet to be filed.
func (c *Catalog) HasUploads() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.lastUpload > c.filed
}

// addUnfiled keeps them in the order of the stream. A replica hears of its own writes early.
func (c *Catalog) addUnfiled(r Record) {
	at, _ := slices.BinarySearchFunc(c.unfiled, r, func(a, b Record) int { return cmp.Compare(a.Revision(), b.Revision()) })
	c.unfiled = slices.Insert(c.unfiled, at, r)
	c.need(1, r.blobs())
}

// Unfiled returns the first records that have yet to be filed, up to a revision and a number.
func (c *Catalog) Unfiled(upTo uint64, most int) (records []Record) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, r := range c.unfiled {
		if r.Revision() > upTo || len(records) == most {
			break
		}
		records = append(records, r)
	}
	return records
}

// Filed says that the library now has what the records up to a revision brought.
func (c *Catalog) Filed(upTo uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.filed = max(c.filed, upTo)
	for len(c.unfiled) > 0 && c.unfiled[0].Revision() <= upTo {
		r := c.unfiled[0]
		c.unfiled[0] = Record{} // or the slice's array would keep it in memory
		c.unfiled = c.unfiled[1:]
		c.need(-1, r.blobs())
		if r.Job == nil {
			continue
		}
		if s := c.shelf(RefOf(r.Job)); s != nil {
			s.removePictures(r.Job)
		}
	}
}

func (c *Catalog) need(by int, blobs []domain.Blob) {
	for _, b := range blobs {
		c.needed[b.Key] += by
		if c.needed[b.Key] == 0 {
			delete(c.needed, b.Key)
		}
	}
}

// Protect counts the blobs of a job that is not stored yet as needed, until release is called.
func (c *Catalog) Protect(job *domain.Job) (release func()) {
	blobs := job.Blobs()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.need(1, blobs)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.need(-1, blobs)
	}
}

// Needs reports whether an unfinished job or an unfiled record refers to a blob.
func (c *Catalog) Needs(key string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.needed[key] > 0
}
