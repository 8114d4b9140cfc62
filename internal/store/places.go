package store

import (
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/internal/domain"
)

// Places opens the stores that a worker's orders name, each once.
type Places struct {
	js jetstream.JetStream

	// No other lock is held with mu.
	mu   sync.Mutex
	open map[string]*Store
}

// NewPlaces opens none yet.
func NewPlaces(js jetstream.JetStream) *Places { return &Places{js: js, open: map[string]*Store{}} }

// At returns the store at a location, which is the Store of some domain.Orders.
func (p *Places) At(location string) (*Store, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open[location] == nil {
		backend, err := p.backend(location)
		if err != nil {
			return nil, err
		}
		p.open[location] = New(backend, nil)
	}
	return p.open[location], nil
}

func (p *Places) backend(location string) (Backend, error) {
	switch location {
	case "":
		return OnJetStream(p.js), nil
	case domain.StoreInFiles:
		return OnServed(p.js.Conn())
	default:
		return OnS3(location)
	}
}
