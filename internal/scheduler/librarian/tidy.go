package librarian

import (
	"context"
	"time"

	"github.com/rendergate/rendergate/internal/catalog/library"
	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// The log is copied once it is twice what the last copy left, so each change is
	// written about twice. logSlack spares a small library from being copied again and again.
	logSlack = 16 << 20
	// itemSize is about what a model or a picture takes in the log.
	itemSize = 512
)

// tidier keeps the log, and the graves, from growing for ever.
type tidier struct {
	l *Librarian
	// copied is the log's size after this replica last copied it, or 0.
	copied uint64
}

func (t *tidier) tidy(ctx context.Context, s Surroundings) error {
	if !s.Leading() {
		return nil
	}
	err := t.l.commitAll(ctx, func(r *library.Reader) []library.Change { return r.OldGraves(time.Now(), atOnce) })
	if err != nil {
		return err
	}
	size, err := t.l.logSize(ctx)
	needed := max(t.copied, uint64(t.l.library.State().Items)*itemSize)
	if err != nil || size < 2*needed+logSlack {
		return err
	}
	if err := t.l.Shorten(ctx); err != nil {
		return err
	}
	t.copied, err = t.l.logSize(ctx)
	return err
}

func (l *Librarian) logSize(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, queue.AskTimeout)
	defer cancel()
	return l.entries.Size(ctx)
}

// Shorten appends a copy of the whole library to the log, and then deletes what
// came before. If it is stopped half-way, the log has only grown.
func (l *Librarian) Shorten(ctx context.Context) error {
	before := l.library.State().Position
	var cursor, next library.Cursor
	for !cursor.Done {
		err := l.Commit(ctx, func(r *library.Reader) (changes []library.Change, _ error) {
			changes, next = r.Copy(cursor, atOnce)
			return changes, nil
		})
		if err != nil {
			return err
		}
		cursor = next
	}
	ctx, cancel := context.WithTimeout(ctx, queue.WriteTimeout)
	defer cancel()
	return l.entries.Trim(ctx, before)
}
