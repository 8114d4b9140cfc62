package worker

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/model/gltf"
	"github.com/rendergate/rendergate/internal/queue"
)

const (
	// smallestKept leaves out the models that arrive in one message. Keeping one costs about as much as fetching it again.
	smallestKept = 256 * domain.KiB
	// mostKept bounds the open files.
	mostKept = 1000
	// keptFor spans the pictures that a page or a batch asks of one model. It is also how long a deleted model's bytes can linger.
	keptFor = 5 * time.Minute
	// leftFree is for jobs' scratch files, and for the reserve of a scheduler on the same disk, which is up to 1 GiB.
	leftFree = 2 * domain.GiB
	// tidyEvery is short beside keptFor, and beside the time that uploads take to fill a gibibyte.
	tidyEvery = 5 * time.Second
)

// modelCache keeps recently used models on disk, so that more pictures of one need no second fetch.
//
// Its files have no names, and each job gets a copy. So nothing that a renderer does
// in the scratch folder reaches them, and a worker that is killed leaves none behind.
type modelCache struct {
	dir    string
	budget domain.Bytes
	// diskFree returns the room on dir's disk.
	diskFree func() domain.Bytes

	// No other lock is taken while mu is held.
	mu sync.Mutex
	// models has the most recently used last.
	models []*keptModel
	// gaveWay is when models were last removed for want of room on the disk.
	gaveWay time.Time
}

// keptModel is a model in the cache, or on its way there.
type keptModel struct {
	key  string
	size domain.Bytes
	// filled is closed once file is set, or is known to stay nil.
	filled chan struct{}
	file   *os.File

	// The cache's mu guards these. The file of a removed model is closed when its last user leaves.
	used    time.Time
	users   int
	removed bool
}

func newModelCache(on *scratch, budget domain.Bytes) *modelCache {
	return &modelCache{dir: on.dir, budget: budget, diskFree: on.free}
}

// modelKey names a job's model. A source's key has its signature and the tenant's
// reach, so that a job gets only what its own request would have been sent.
func modelKey(job *domain.Assignment) (key string, size domain.Bytes) {
	if job.Model.Key != "" {
		return job.Model.Key, job.Model.Size
	}
	s := job.Source
	key = fmt.Sprintf("%q %q %q %d", string(s.Link), s.ETag, s.Modified, s.Size)
	for _, prefix := range job.Reach.Sources {
		key += fmt.Sprintf(" %q", string(prefix))
	}
	return key, s.Size
}

// get writes a job's model to path. It calls fetch to do that, unless the model is kept or another job is fetching it.
func (c *modelCache) get(ctx context.Context, job *domain.Assignment, path string, fetch func(path string) error) error {
	key, size := modelKey(job)
	if size < smallestKept || size > c.budget/2 { // a larger one would push out all the others
		return fetch(path)
	}
	m, first := c.use(key, size)
	defer c.leave(m)
	if first {
		return c.fill(m, path, fetch)
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-m.filled:
	}
	if m.file != nil && m.copyTo(path) == nil {
		return nil
	}
	c.remove(func(other *keptModel) bool { return other == m })
	return fetch(path) // the other job's failure may be its own, such as its being cancelled
}

// use finds or enters a model, and makes room for it. The caller must leave it.
func (c *modelCache) use(key string, size domain.Bytes) (m *keptModel, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.models, func(m *keptModel) bool { return m.key == key })
	if i < 0 {
		m = &keptModel{key: key, size: size, filled: make(chan struct{})}
	} else {
		m = c.models[i]
		c.models = slices.Delete(c.models, i, i+1)
	}
	m.users++
	m.used = time.Now()
	c.models = append(c.models, m)
	for c.sizeLocked() > c.budget || len(c.models) > mostKept {
		c.models[0].discard()
		c.models = slices.Delete(c.models, 0, 1)
	}
	return m, i < 0
}

func (c *modelCache) leave(m *keptModel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.users--
	m.closeIfUnwanted()
}

// fill fetches a model to path, and keeps a copy if it can.
func (c *modelCache) fill(m *keptModel, path string, fetch func(path string) error) error {
	defer close(m.filled)
	err := fetch(path)
	if err == nil && c.diskFree() >= m.size+leftFree {
		m.file = namelessCopy(path, c.dir)
	}
	if m.file == nil {
		c.remove(func(other *keptModel) bool { return other == m })
	}
	return err
}

// namelessCopy returns nil if it fails, which costs only a later fetch.
func namelessCopy(path, dir string) *os.File {
	from, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer from.Close()
	to, err := gltf.TempFile(dir)
	if err != nil {
		return nil
	}
	if _, err := io.Copy(to, from); err != nil {
		_ = to.Close()
		return nil
	}
	return to
}

func (m *keptModel) copyTo(path string) error {
	return createFile(path, func(to io.Writer) error {
		_, err := io.CopyN(to, io.NewSectionReader(m.file, 0, int64(m.size)), int64(m.size))
		return err
	})
}

func (m *keptModel) discard() {
	m.removed = true
	m.closeIfUnwanted()
}

func (m *keptModel) closeIfUnwanted() {
	if m.removed && m.users == 0 && m.file != nil {
		_ = m.file.Close() // nobody will read it
	}
}

// remove takes out the unwanted models.
func (c *modelCache) remove(unwanted func(*keptModel) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(unwanted)
}

func (c *modelCache) removeLocked(unwanted func(*keptModel) bool) {
	for _, m := range c.models {
		if unwanted(m) {
			m.discard()
		}
	}
	c.models = slices.DeleteFunc(c.models, unwanted)
}

func (c *modelCache) sizeLocked() (size domain.Bytes) {
	for _, m := range c.models {
		size += m.size
	}
	return size
}

// keepTidy removes the models that nobody uses, and all of them if the disk runs short, until ctx ends.
func (c *modelCache) keepTidy(ctx context.Context) {
	for queue.Pause(ctx, tidyEvery) == nil {
		c.remove(func(m *keptModel) bool { return time.Since(m.used) > keptFor })
		if c.diskFree() < leftFree {
			c.giveWay()
		}
	}
}

// giveWay empties the cache, and returns when that last freed anything.
func (c *modelCache) giveWay() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.models) > 0 {
		c.gaveWay = time.Now()
	}
	c.removeLocked(func(*keptModel) bool { return true })
	return c.gaveWay
}
