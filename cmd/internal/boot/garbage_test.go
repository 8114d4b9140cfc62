package boot

import (
	"testing"

	"github.com/rendergate/rendergate/internal/domain"
)

func TestTheLargerAHeapTheLessGarbageItMayHave(t *testing.T) {
	for live, want := range map[domain.Bytes]int{0: 400, 8 * domain.MiB: 200, 16 * domain.MiB: 100, 31 * domain.MiB: 50, domain.GiB: 25} {
		if got := gcPercent(live); got != want {
			t.Errorf("a heap of %v gets %d%% for garbage, want %d%%", live, got, want)
		}
	}
}
