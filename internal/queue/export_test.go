package queue

import "time"

// HangsAfter shortens Mend's patience.
func (s *Server) HangsAfter(d time.Duration) { s.patience = d }
