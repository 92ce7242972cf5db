package problem

import "time"

// Repeats keeps a fault that is retried from filling the log. Its zero value knows of none.
type Repeats struct {
	last string
	at   time.Time
}

// Due reports whether to log err: when it is not the last one, and otherwise every five minutes.
func (r *Repeats) Due(err error) bool {
	if err.Error() == r.last && time.Since(r.at) < 5*time.Minute {
		return false
	}
	r.last, r.at = err.Error(), time.Now()
	return true
}
