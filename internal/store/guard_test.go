package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/queue"
)

func TestThreeStallsOpenTheGuardAndCallsCloseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGuard(slog.New(slog.DiscardHandler))
		stall := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		for i, want := range []time.Duration{2 * time.Second, 2 * time.Second, 2 * time.Second, 0} {
			start := time.Now()
			why, _ := errors.AsType[*domain.Reason](g.call(t.Context(), false, stall))
			if took := time.Since(start); took != want || why == nil || why.Code != api.CodeStoreUnavailable {
				t.Fatalf("call %d took %v: %v", i, took, why)
			}
		}
		time.Sleep(2 * time.Second)
		for _, want := range []string{"half-open", "closed"} {
			// A blob that is missing shows that the store works.
			if err := g.call(t.Context(), false, func(context.Context) error { return ErrNotFound }); !errors.Is(err, ErrNotFound) || g.State().State != want {
				t.Fatalf("%v, and it is %+v", err, g.State())
			}
		}
	})
}

func wantState(t *testing.T, g *Guard, want string) {
	t.Helper()
	if got := g.State(); got.State != want {
		t.Fatalf("the guard is %+v, want %s", got, want)
	}
}

func wantUnavailable(t *testing.T, err error, phrase string) domain.Reason {
	t.Helper()
	why, ok := errors.AsType[*domain.Reason](err)
	if !ok || why.Code != api.CodeStoreUnavailable || !strings.Contains(why.Message, phrase) {
		t.Fatalf("got %#v, want a refusal with %q", err, phrase)
	}
	return *why
}

// guarded returns a store of two-byte parts that holds a blob of three parts.
func guarded(t *testing.T) (*Store, *memory, domain.Blob) {
	backend := newMemory(2)
	s := New(backend, newGuard())
	blob, _ := put(t, s, 6)
	return s, backend, blob
}

func trip(t *testing.T, s *Store, backend *memory, blob domain.Blob) {
	t.Helper()
	backend.before = broken
	for range 3 {
		wantState(t, s.guard, "closed")
		wantUnavailable(t, s.Check(t.Context(), blob), "it gave an error")
	}
	wantState(t, s.guard, "open")
}

func TestAnOpenGuardSparesTheStoreAndSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend, blob := guarded(t)
		trip(t, s, backend, blob)
		backend.before = func(context.Context, int) error {
			t.Error("the store was called")
			return nil
		}
		time.Sleep(500 * time.Millisecond)
		for _, err := range []error{s.Get(t.Context(), blob, io.Discard), s.Put(t.Context(), Name(1), strings.NewReader("x"))} {
			if why := wantUnavailable(t, err, "3 calls in a row"); why.RetryAfter != 1500*time.Millisecond {
				t.Errorf("come back after %v", why.RetryAfter)
			}
		}
	})
}

func TestOnlyOneCallerProbesAndAFailedProbeOpensTheGuardForLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend, blob := guarded(t)
		trip(t, s, backend, blob)
		backend.before = hanging
		pause := 2 * time.Second
		for _, next := range []time.Duration{4 * time.Second, 5 * time.Second, 5 * time.Second} {
			time.Sleep(pause)
			probe := make(chan error)
			go func() { probe <- s.Check(t.Context(), blob) }()
			synctest.Wait()
			wantState(t, s.guard, "half-open")
			start := time.Now()
			wantUnavailable(t, s.Check(t.Context(), blob), "")
			if time.Since(start) > 0 {
				t.Error("a second caller waited for the store")
			}
			pause = wantUnavailable(t, <-probe, "no answer").RetryAfter
			if pause != next {
				t.Errorf("it is open for %v, want %v", pause, next)
			}
		}
	})
}

func TestCallersAreNotToldOfHostsAndPaths(t *testing.T) {
	s, backend, blob := guarded(t)
	backend.before = broken
	for range 4 {
		if why := wantUnavailable(t, s.Check(t.Context(), blob), ""); strings.Contains(why.Message, "blobs.internal") {
			t.Error(why)
		}
	}
}

func TestAFullStoreCanStillBeRead(t *testing.T) {
	s, backend, blob := guarded(t)
	for _, refusal := range []error{syscall.ENOSPC, queue.ErrUnwritable} {
		backend.before = func(context.Context, int) error { return refusal }
		for range 5 {
			if err := s.Put(t.Context(), Name(1), strings.NewReader("x")); !errors.Is(err, refusal) {
				t.Fatalf("got %v", err)
			}
		}
	}
	backend.before = working
	if err := s.Get(t.Context(), blob, io.Discard); err != nil {
		t.Error(err)
	}
}

func TestImpatientCallersNeitherHideAStallNorFakeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend, blob := guarded(t)
		gone, leave := context.WithCancel(t.Context())
		leave()
		backend.before = func(ctx context.Context, _ int) error { return ctx.Err() }
		for range 3 {
			_ = s.Check(gone, blob)
		}
		wantState(t, s.guard, "closed")

		rules := DefaultRules()
		rules.Stall = 7 * time.Second
		s.guard.Configure(rules)
		backend.before = hanging
		for range 3 {
			wantUnavailable(t, s.Check(gone, blob), "no answer for 7s")
		}
		wantState(t, s.guard, "open")
	})
}

func TestCallsFromBeforeAnOutageDoNotCountAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backend, blob := guarded(t)
		var late sync.WaitGroup
		for range 3 {
			late.Go(func() {
				_ = s.guard.call(t.Context(), false, func(context.Context) error {
					time.Sleep(time.Minute)
					return errBroken
				})
			})
		}
		synctest.Wait()
		trip(t, s, backend, blob)
		backend.before = working
		time.Sleep(2 * time.Second)
		if err := s.Get(t.Context(), blob, io.Discard); err != nil {
			t.Fatal(err)
		}
		late.Wait()
		wantState(t, s.guard, "closed")
	})
}

func TestOnlyATransferThatIsUnderWayIsTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		part, failures, calls int
		passes                bool
	}{
		"the first part":        {part: 0, failures: 1, calls: 1},
		"a later one":           {part: 1, failures: tries - 1, calls: tries, passes: true},
		"a later one, for ever": {part: 1, failures: 100, calls: tries},
	} {
		for direction, transfer := range map[string]func(*Store, domain.Blob) error{
			"get": func(s *Store, b domain.Blob) error { return s.Get(t.Context(), b, io.Discard) },
			"put": func(s *Store, b domain.Blob) error {
				return s.Put(t.Context(), Name(b.Size), bytes.NewReader(make([]byte, b.Size)))
			},
		} {
			s, backend, blob := guarded(t)
			rules := DefaultRules()
			rules.Breaker.Consecutive.At = 0 // or it would be what ends the tries
			s.guard.Configure(rules)
			calls := 0
			backend.before = func(_ context.Context, part int) error {
				if part != c.part {
					return nil
				}
				calls++
				if calls <= c.failures {
					return errBroken
				}
				return nil
			}
			if err := transfer(s, blob); (err == nil) != c.passes || calls != c.calls {
				t.Errorf("%s, %s: %v after %d calls", direction, name, err, calls)
			}
		}
	}
}
