package queue_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/queue/queuetest"
)

func TestStateGivesEachChangeOnce(t *testing.T) {
	state := must(queue.OpenDocuments(t.Context(), queuetest.Streams(t), queue.State))
	for _, want := range []string{"1", "2"} {
		var got string
		check(t, state.Put(t.Context(), "key"+want, json.RawMessage(want)))
		err := state.Changes(t.Context(), func(_ string, value json.RawMessage) error {
			got += string(value)
			return nil
		})
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func increment(n *int) (bool, error) {
	*n++
	return true, nil
}

func TestAChangeThatWasNotHandledComesAgainAndADeletionNever(t *testing.T) {
	streams := queuetest.Streams(t)
	state := must(queue.OpenDocuments(t.Context(), streams, queue.State))
	for _, key := range []string{"a", "deleted", "b"} {
		check(t, state.Put(t.Context(), key, json.RawMessage("1")))
	}
	check(t, must(streams.KeyValue(t.Context(), "RENDERGATE_STATE")).Delete(t.Context(), "deleted"))
	var got []string
	handle := func(key string, _ json.RawMessage) error {
		got = append(got, key)
		if len(got) == 2 {
			return errors.New("not now")
		}
		return nil
	}
	wantError(t, state.Changes(t.Context(), handle), "not now")
	check(t, state.Changes(t.Context(), handle))
	if !slices.Equal(got, []string{"a", "b", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnUpdateThatIsOvertakenStartsAgainFromTheNewValue(t *testing.T) {
	state := must(queue.OpenDocuments(t.Context(), queuetest.Streams(t), queue.State))
	var seen []int
	got := must(queue.Update(bounded(t), state, "n", func(n *int) (bool, error) {
		seen = append(seen, *n)
		if len(seen) < 3 { // once while it is missing, and once while it is there
			must(queue.Update(t.Context(), state, "n", increment))
		}
		*n += 10
		return true, nil
	}))
	stored := must(queue.Versions[int](t.Context(), state, "n"))
	if got != 12 || !slices.Equal(seen, []int{0, 1, 2}) || !slices.Equal(stored, []int{12}) {
		t.Errorf("it saw %v, returned %d and stored %v", seen, got, stored)
	}
}

func TestSettingsKeepEachVersionThatWasStoredAndNoOther(t *testing.T) {
	settings := must(queue.OpenDocuments(t.Context(), queuetest.Streams(t), queue.Settings))
	for _, key := range []string{"n", "other", "n", "n"} {
		must(queue.Update(t.Context(), settings, key, increment))
	}
	if got := must(queue.Update(t.Context(), settings, "n", func(*int) (bool, error) { return false, nil })); got != 3 {
		t.Errorf("only looking gave %d", got)
	}
	_, err := queue.Update(t.Context(), settings, "n", func(*int) (bool, error) { return true, errors.New("it is invalid") })
	wantError(t, err, "it is invalid")
	if got := must(queue.Versions[int](t.Context(), settings, "n")); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestADocumentOfALaterFormatIsNeitherReadNorOverwritten(t *testing.T) {
	streams := queuetest.Streams(t)
	settings := must(queue.OpenDocuments(t.Context(), streams, queue.Settings))
	must(streams.Publish(t.Context(), "$KV.RENDERGATE_SETTINGS.n", []byte(`{"format":3,"value":1}`)))
	_, err := queue.Update(t.Context(), settings, "n", increment)
	wantError(t, err, "later release")
	_, err = queue.Versions[int](t.Context(), settings, "n")
	wantError(t, err, "later release")
	wantError(t, settings.Changes(t.Context(), func(string, json.RawMessage) error { return nil }), "later release")
}

func TestOnlyTheHistoryExpires(t *testing.T) {
	streams := queuetest.Streams(t)
	for _, bucket := range []queue.Bucket{queue.State, queue.Settings, queue.History} {
		must(queue.OpenDocuments(t.Context(), streams, bucket))
	}
	for name, expires := range map[string]bool{"STATE": false, "SETTINGS": false, "HISTORY": true} {
		if age := streamInfo(t, streams, "KV_RENDERGATE_"+name).Config.MaxAge; (age > 0) != expires {
			t.Errorf("%s is kept for %v", name, age)
		}
	}
}
