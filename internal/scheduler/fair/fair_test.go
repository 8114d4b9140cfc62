package fair

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// The pool of these tests, in which a full allowance is 32.
const (
	common = 896
	kept   = 128
)

func wantIdle(t *testing.T, p *Pool) {
	t.Helper()
	if p.InUse() != 0 || len(p.tenants) != 0 || len(p.line) != 0 || p.short != 0 {
		t.Errorf("%d is in use; %d tenants are known, %d wait and %d are short", p.InUse(), len(p.tenants), len(p.line), p.short)
	}
}

// crowd is the callers of one pool, in virtual time.
type crowd struct {
	*Pool
	t       *testing.T
	callers sync.WaitGroup

	mu sync.Mutex
	// served has the tenants' names, in the order in which they got portions.
	served []string
}

func withCrowd(t *testing.T, common int64, story func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{Pool: New(common, kept), t: t}
		story(t, c)
		c.callers.Wait()
		wantIdle(t, c.Pool)
	})
}

// send has a tenant ask for n so many times, and keep each portion for a while.
func (c *crowd) send(tenant string, times int, n int64, keep time.Duration) {
	for range times {
		c.callers.Go(func() {
			portion, err := c.Take(c.t.Context(), tenant, n)
			if err != nil {
				c.t.Error(err)
			}
			c.mu.Lock()
			c.served = append(c.served, tenant)
			c.mu.Unlock()
			time.Sleep(keep)
			portion.Return()
		})
		synctest.Wait()
	}
}

// waits returns how long a tenant waits for n.
func (c *crowd) waits(tenant string, n int64) time.Duration {
	start := time.Now()
	portion, err := c.Take(c.t.Context(), tenant, n)
	if err != nil {
		c.t.Error(err)
	}
	portion.Return()
	return time.Since(start)
}

func TestASmallRequestNeverWaitsBehindFloodsOfAnySize(t *testing.T) {
	for _, n := range []int64{1, 32, 33, common / 2, common, 1 << 40} {
		withCrowd(t, common, func(t *testing.T, c *crowd) {
			for _, flooder := range []string{"a", "b"} {
				c.send(flooder, int(common/min(n, common))+50, n, time.Hour)
			}
			if waited := c.waits("shop", 32); waited != 0 {
				t.Errorf("behind floods of %d it waited %v", n, waited)
			}
		})
	}
}

func TestOneTenantAloneHasNearlyAll(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		c.send("a", common+kept, 1, time.Hour)
		if got := c.InUse(); got != common+32 {
			t.Errorf("it has %d", got)
		}
	})
}

func TestAllowancesShrinkSoThatManyFloodsLeaveSome(t *testing.T) {
	withCrowd(t, 0, func(t *testing.T, c *crowd) {
		for i, want := range []int64{32, 32, 32, 16, 8, 4, 2, 1, 1} {
			before := c.InUse()
			c.send(fmt.Sprint(i), 40, 1, time.Hour)
			if got := c.InUse() - before; got != want {
				t.Errorf("tenant %d got %d, want %d", i, got, want)
			}
		}
		if waited := c.waits("shop", 1); waited != time.Hour {
			t.Errorf("once all was taken, a newcomer waited %v and not for the first to be returned", waited)
		}
	})
}

func TestASmallRequestPassesItsOwnTenantsLargeOnes(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		c.send("a", 3, common, time.Hour)
		if waited := c.waits("a", 1); waited != 0 {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestTenantsTakeTurnsWhoeverCameFirst(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		c.send("a", 5, common, time.Second)
		c.send("b", 2, common, time.Second)
		c.send("c", 1, common, time.Second)
		c.callers.Wait()
		if got := strings.Join(c.served, ""); got != "aabcabaa" {
			t.Errorf("the order was %s", got)
		}
	})
}

func TestTheTenantThatHasLeastGoesNext(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		c.send("a", 1, common/2, time.Hour)
		c.send("a", 100, common/2, time.Second)
		if waited := c.waits("b", common/2); waited != time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestALargeRequestIsNotStarvedByAStreamOfSmallerOnes(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		for range 8 { // they end at different times, so the common part never empties by itself
			c.send("a", 1, 100, time.Second)
			time.Sleep(100 * time.Millisecond)
		}
		c.send("a", 200, 100, time.Second)
		if waited := c.waits("b", common); waited > 2*time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

func TestACallerWhoLeavesLetsThoseBehindItGo(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		c.send("a", 1, 100, time.Hour)
		c.callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := c.Take(ctx, "b", common); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		})
		synctest.Wait()
		if waited := c.waits("c", 100); waited != time.Second {
			t.Errorf("it waited %v", waited)
		}
	})
}

// flood takes all that a tenant can get without waiting.
func flood(p *Pool, tenant string, has []Portion) []Portion {
	for {
		portion, ok := p.TryTake(tenant, 1)
		if !ok {
			return has
		}
		has = append(has, portion)
	}
}

func returnAll(portions []Portion) {
	for i := range portions {
		portions[i].Return()
	}
}

func TestTwoFloodsThatCannotWaitEndUpWithEqualShares(t *testing.T) {
	p := New(common, kept)
	first := flood(p, "first", nil)
	second := flood(p, "second", nil)
	if len(first) != common+32 || len(second) != 32 {
		t.Errorf("they began with %d and %d", len(first), len(second))
	}
	for range 2 * common { // the first is always the quicker to ask again
		first[0].Return()
		first = flood(p, "first", first[1:])
		second = flood(p, "second", second)
	}
	if len(first) != common/2+32 || len(second) != len(first) {
		t.Errorf("they ended with %d and %d", len(first), len(second))
	}
	returnAll(second[1:])
	first = flood(p, "first", first)
	if len(first) != common+32 {
		t.Errorf("beside a tenant that has gone quiet it has %d", len(first))
	}
	returnAll(first)
	returnAll(second)
	wantIdle(t, p)
}

func TestInventedTenantsLeaveNothingBehind(t *testing.T) {
	p := New(common, kept)
	for i := range 3 * common {
		portion, ok := p.TryTake(fmt.Sprint(i), int64(i))
		if ok != (i <= common) {
			t.Fatalf("a request for %d gave %t", i, ok)
		}
		portion.Return()
		portion.Return()
	}
	wantIdle(t, p)
}

func TestNoMixOfCallersPassesTheBoundOrLosesAPortion(t *testing.T) {
	withCrowd(t, common, func(t *testing.T, c *crowd) {
		random := rand.New(rand.NewPCG(1, 2))
		moment := func() time.Duration { return time.Duration(random.IntN(20)) * time.Second } // so that many events coincide
		var inUse atomic.Int64
		for range 2000 {
			tenant, n := fmt.Sprint(random.IntN(12)), random.Int64N(common)>>random.IntN(10)
			start, patience, keep, waits := 20*moment(), moment(), moment(), random.IntN(4) > 0
			c.callers.Go(func() {
				time.Sleep(start)
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				portion, ok := c.TryTake(tenant, n)
				if !ok && waits {
					var err error
					portion, err = c.Take(ctx, tenant, n)
					ok = err == nil
				}
				if !ok {
					return
				}
				if total := inUse.Add(n); total > common+kept {
					t.Errorf("%d is in use", total)
				}
				time.Sleep(keep)
				inUse.Add(-n)
				portion.Return()
			})
		}
	})
}
