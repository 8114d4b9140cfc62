package domain

import "time"

// Retention bounds what is kept. Unfinished jobs and their models always are.
type Retention struct {
	// Age is for a finished job's record, and for an unpinned model since its last use.
	Age time.Duration `yaml:"max_age"`
	// Jobs bounds the records of finished jobs.
	Jobs int `yaml:"max_jobs"`
	// Bytes bounds the pictures and the unpinned models.
	Bytes Size `yaml:"max_bytes"`
	// Pinned bounds each tenant's pinned models.
	Pinned Size `yaml:"max_pinned_bytes"`
}
