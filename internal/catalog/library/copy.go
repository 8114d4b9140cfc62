package library

import (
	"bytes"

	"github.com/rendergate/rendergate/internal/catalog"
)

// Cursor is how far a copy of the library has got. The zero value is its start.
type Cursor struct {
	// grave, tenant and item are the next to be copied. While tenant is empty, the graves are.
	grave  []byte
	tenant string
	item   []byte
	// Done says that there is no more.
	Done bool
}

// Copy returns the next changes, about most of them, that would make the library
// again from nothing. Once they are all in the log, what came before them can go.
// Other changes may come in between: each either is in a later part of the copy,
// or applies to an earlier part.
func (r *Reader) Copy(from Cursor, most int) (changes []Change, next Cursor) {
	if from.tenant == "" {
		c := r.tx.Bucket(buriedBucket).Cursor()
		for key, data := c.Seek(from.grave); key != nil; key, data = c.Next() {
			if len(changes) == most {
				return changes, Cursor{grave: bytes.Clone(key)}
			}
			changes = append(changes, Change{Bury: &Grave{Blob: string(key), Since: *decode[catalog.Stamp](r, data)}})
		}
	}
	for s := range r.sections(from.tenant) {
		if s.name != from.tenant {
			from.item = nil
		}
		c := s.items.Cursor()
		var model *catalog.Model
		for key, data := c.Seek(from.item); key != nil; key, data = c.Next() {
			if len(changes) >= most {
				return changes, Cursor{tenant: s.name, item: bytes.Clone(key)}
			}
			if model == nil || len(key) == modelKeySize {
				model = r.modelAt(s, key)
			}
			if len(key) == modelKeySize {
				changes = append(changes, Change{Keep: model})
			} else {
				changes = append(changes, Change{Add: &PictureOf{Model: model.Ref, Picture: decode[catalog.Picture](r, data)}})
			}
		}
	}
	state := decode[State](r, r.tx.Bucket(metaBucket).Get(stateKey))
	return append(changes, Change{Filed: state.Filed}), Cursor{Done: true}
}
