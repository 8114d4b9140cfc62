package catalog

import "slices"

// Share returns the most that each tenant may have of a limit. Those who have
// less keep all of it, and the others divide the rest equally. So a tenant's share
// is never below an equal part, and small tenants do not shrink it by their number.
func Share[N ~int | ~int64](has []N, limit N) N {
	sorted := slices.Sorted(slices.Values(has))
	left := limit
	for i, n := range sorted {
		if part := left / N(len(sorted)-i); n > part {
			return part
		}
		left -= n
	}
	return limit
}
