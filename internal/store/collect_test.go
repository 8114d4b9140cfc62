package store

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oklog/ulid/v2"
)

const grace = 10 * time.Minute

func wantSwept(t *testing.T, c *Collector, wanted bool, want int) {
	t.Helper()
	if deleted, err := c.Sweep(t.Context(), grace, func(string) bool { return wanted }); err != nil || deleted != want {
		t.Fatalf("deleted %d, %v; want %d", deleted, err, want)
	}
}

// withOldBlob stores a blob, and lets its grace period pass.
func withOldBlob(t *testing.T) (*Collector, *memory) {
	backend := newMemory(4)
	c := &Collector{Store: New(backend, newGuard())}
	put(t, c.Store, 10)
	time.Sleep(grace + time.Second)
	return c, backend
}

func TestSweepsWithinTheGracePeriodDoNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Collector{Store: New(newMemory(4), nil)}
		put(t, c.Store, 10)
		time.Sleep(grace - time.Second)
		wantSwept(t, c, false, 0)
		wantSwept(t, c, false, 0)
		time.Sleep(2 * time.Second)
		wantSwept(t, c, false, 0)
		wantSwept(t, c, false, 1)
	})
}

func TestABlobThatIsWantedAgainStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := withOldBlob(t)
		wantSwept(t, c, false, 0)
		wantSwept(t, c, true, 0)
		wantSwept(t, c, false, 0)
		wantSwept(t, c, false, 1)
	})
}

func TestWhatOthersKeepInTheFolderIsNeverCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newMemory(4)
		backend.blobs["holiday-photos"] = map[int][]byte{0: {1}}
		c := &Collector{Store: New(backend, nil)}
		for range 3 {
			time.Sleep(2 * grace)
			wantSwept(t, c, false, 0)
		}
	})
}

func TestASweepGivesUpOnAStoreThatHangsAndTheNextGoesOn(t *testing.T) {
	for name, part := range map[string]int{"listing": -1, "deleting": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, backend := withOldBlob(t)
				wantSwept(t, c, false, 0)
				backend.before = func(ctx context.Context, at int) error {
					if at == part {
						return hanging(ctx, at)
					}
					return nil
				}
				for range 5 {
					deleted, err := c.Sweep(t.Context(), grace, func(string) bool { return false })
					if deleted != 0 || !errors.Is(err, context.DeadlineExceeded) {
						t.Fatalf("deleted %d, %v", deleted, err)
					}
				}
				wantState(t, c.Store.guard, "closed")
				backend.before = working
				wantSwept(t, c, false, 1)
			})
		})
	}
}

// crowd is a store of very many old blobs, which takes a byte for each.
type crowd struct {
	Backend
	gone []bool
}

func (c *crowd) Keys(context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for i := range c.gone {
			var id ulid.ULID
			binary.BigEndian.PutUint64(id[8:], uint64(i))
			if !c.gone[i] && !yield(id.String(), nil) {
				return
			}
		}
	}
}

func (c *crowd) Delete(_ context.Context, key string) error {
	id := ulid.MustParse(key)
	c.gone[binary.BigEndian.Uint64(id[8:])] = true
	return nil
}

func TestMoreUnwantedBlobsThanCanBeRememberedGoInLaterSweeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Collector{Store: New(&crowd{gone: make([]bool, mostSuspects+5)}, nil)}
		wantSwept(t, c, false, 0)
		if len(c.suspects) != mostSuspects {
			t.Errorf("it remembers %d", len(c.suspects))
		}
		wantSwept(t, c, false, mostSuspects)
		wantSwept(t, c, false, 5)
	})
}

func TestASweepRestsLongerThanItWorksAndIsNotCutShortByThat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const blobs, each = 1000, time.Second
		c, began := &Collector{Store: New(&crowd{gone: make([]bool, blobs)}, nil)}, time.Now()
		_, err := c.Sweep(t.Context(), grace, func(string) bool {
			time.Sleep(each)
			return true
		})
		if share := float64(blobs*each) / float64(time.Since(began)); err != nil || share > 0.2 {
			t.Errorf("it worked for %.2f of the time: %v", share, err)
		}
	})
}

func TestABlobThatIsListedTwiceStillTakesTwoSweeps(t *testing.T) {
	f := newFiles(t)
	c := &Collector{Store: New(f, nil)}
	blob, _ := put(t, c.Store, 10)
	must(t, f.Lend(t.Context(), blob))
	for _, want := range []int{0, 1} {
		if deleted, err := c.Sweep(t.Context(), -time.Hour, func(string) bool { return false }); err != nil || deleted != want {
			t.Fatalf("deleted %d, %v; want %d", deleted, err, want)
		}
	}
	wantKeys(t, f)
}

func TestASuspectThatWentByOtherMeansIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, backend := withOldBlob(t)
		wantSwept(t, c, false, 0)
		clear(backend.blobs)
		wantSwept(t, c, false, 0)
		if len(c.suspects) > 0 {
			t.Error("it is remembered")
		}
	})
}
