package queue

import (
	"bytes"
	"sync"
)

// mostEchoes is far more than are on their way at once. It bounds those that never come, as after a failed write.
const mostEchoes = 1024

// echoes remembers the records that this process has just sent, so that it need not
// decode them when the stream brings them back. The zero value is ready to use.
type echoes struct {
	mu        sync.Mutex
	bySubject map[string]echo
}

type echo struct {
	record Record
	data   []byte
}

// expect notes a record that is about to be sent as data.
func (e *echoes) expect(subject string, r Record, data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bySubject == nil || len(e.bySubject) >= mostEchoes {
		e.bySubject = map[string]echo{}
	}
	e.bySubject[subject] = echo{record: r.at(0), data: data} // a copy, since the caller may change its own
}

// decode returns the record in a message of the stream.
func (e *echoes) decode(subject string, data []byte, sequence uint64) (Record, error) {
	if r, ours := e.take(subject, data); ours {
		return r.at(sequence), nil
	}
	return decode(data, sequence)
}

func (e *echoes) take(subject string, data []byte) (r Record, ours bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	sent, found := e.bySubject[subject]
	if !found || !bytes.Equal(sent.data, data) {
		return Record{}, false
	}
	delete(e.bySubject, subject)
	return sent.record, true
}
