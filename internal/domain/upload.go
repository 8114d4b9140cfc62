package domain

import "time"

// Upload is the record by which format 1 knows a stored model. It is read to be
// filed in the library, and written only while schedulers of that format may be running.
type Upload struct {
	Revision uint64 `json:"-"`

	Tenant  string    `json:"tenant"`
	Model   Model     `json:"model"`
	Profile Profile   `json:"profile"`
	Pinned  bool      `json:"pinned,omitempty"`
	Stored  time.Time `json:"stored"`
	// Echo says that it only repeats what the library has. Format 1 drops the field when it changes the record.
	Echo bool `json:"echo,omitempty"`
}
