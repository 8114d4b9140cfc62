package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/catalog"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/engine"
	"github.com/rendergate/rendergate/internal/policy/access"
	"github.com/rendergate/rendergate/internal/remote"
	"github.com/rendergate/rendergate/internal/scheduler/intake"
	"github.com/rendergate/rendergate/internal/store"
)

// Models takes in tenants' models, stores them, and pins them. take and put are
// the two stages of a submission that concern its model.
type Models struct {
	intake *intake.Intake
	disk   intake.Disk
	// embedded says that the store is on that disk too.
	embedded bool
	store    *store.Store
	journal  *journal
	catalog  *catalog.Catalog
	driver   *driver
	policy   func() *access.Policy

	// storing is the size of the models on their way into the store.
	storing atomic.Int64
}

// taken is a request's model.
type taken struct {
	intake.Model
	// fresh says that it has been spooled, and the tenant has no stored copy.
	fresh bool
}

// take finds the model that a request brings or names, and charges the request to
// its tier. The caller must close it. After an error it is closed already, and
// holds what had been found out.
func (m *Models) take(ctx context.Context, r *Request) (taken, error) {
	model, err := m.profile(ctx, r)
	handedOver := false
	defer func() {
		if !handedOver {
			model.Close()
		}
	}()
	if err != nil {
		return taken{Model: model}, err
	}
	if r.Edge != nil {
		if why := r.Edge.Measured(ctx, &model.Profile); why != nil {
			return taken{Model: model}, why
		}
	}
	t := taken{Model: model, fresh: model.File != nil}
	if known := m.catalog.Model(r.Tenant, model.SHA256); known != nil && t.fresh {
		t.Blob = known.Model.Blob
		t.fresh = false
	}
	handedOver = true
	return t, nil
}

func (m *Models) profile(ctx context.Context, r *Request) (intake.Model, error) {
	switch o := &r.Options; {
	case o.Model == "" && o.Source == "":
		return m.intake.Receive(ctx, r.Tenant, r.Body, r.Length, o.Views)
	case r.hasBody():
		return intake.Model{}, domain.Because(api.CodeBadOption,
			"the request has both a body and the option model or source; send one or the other")
	case o.Source != "":
		return m.profileSource(ctx, r)
	default:
		return m.useStoredModel(ctx, r)
	}
}

func (m *Models) useStoredModel(ctx context.Context, r *Request) (intake.Model, error) {
	up, err := m.find(ctx, r.Tenant, r.Options.Model)
	if err != nil {
		return intake.Model{}, err
	}
	return intake.Model{Model: up.Model, Profile: up.Profile}, nil
}

// profileSource profiles a model where it lives, behind its origin's breaker.
func (m *Models) profileSource(ctx context.Context, r *Request) (intake.Model, error) {
	link, began := r.Options.Source, time.Now()
	var why *domain.Reason
	m.driver.ask(func(e *engine.Engine, now time.Time) { why = e.OriginRefusal(now, r.Tenant, link.Origin()) })
	if why != nil {
		return intake.Model{}, why
	}
	limited, cancel := remote.Bound(ctx, link)
	defer cancel()
	from := intake.Origin{Tenant: r.Tenant, Link: link, Allowed: m.policy().Tenants[r.Tenant].Sources}
	model, err := m.intake.Fetch(limited, from, r.Options.Views)
	detail := ""
	if failure, failed := errors.AsType[*remote.Fault](err); failed {
		err = failure.Reason()
		detail = failure.Detail
	}
	if ctx.Err() == nil {
		m.driver.change(func(e *engine.Engine, now time.Time) { e.RecordOrigin(now, began, r.Tenant, link.Origin(), detail) })
	}
	return model, err
}

// put makes sure that a model is in the store, unless it stays at its source, and returns where it is.
func (m *Models) put(ctx context.Context, t taken) (domain.Model, error) {
	model := t.Model.Model
	if err := m.disk.RoomFor(0); err != nil || !model.Stored() {
		return model, err
	}
	if !t.fresh {
		err := m.store.Check(ctx, model.Blob)
		if !errors.Is(err, store.ErrNotFound) {
			return model, err
		}
		if t.File == nil {
			return model, unknownModel(model.SHA256)
		}
		model.Blob = store.Name(model.Blob.Size)
	}
	if m.embedded {
		// Others that are being stored will take their room too.
		storing := m.storing.Add(t.File.Size())
		defer m.storing.Add(-t.File.Size())
		if err := m.disk.RoomFor(storing); err != nil {
			return model, err
		}
	}
	if err := m.store.Put(ctx, model.Blob, t.File); err != nil {
		return model, fmt.Errorf("storing the model: %w", err)
	}
	return model, nil
}

// find returns a model that a tenant has sent before.
func (m *Models) find(ctx context.Context, tenant, sha256 string) (*domain.Upload, error) {
	if up := m.catalog.Model(tenant, sha256); up != nil {
		return up, nil
	}
	up, err := m.journal.records.ReadUpload(ctx, tenant, sha256) // another replica may have stored it a moment ago
	if up != nil {
		err = m.store.Check(ctx, up.Model.Blob) // or retention may have left only its record
	}
	if up == nil && err == nil || errors.Is(err, store.ErrNotFound) {
		return nil, unknownModel(sha256)
	}
	return up, err
}

func unknownModel(sha256 string) *domain.Reason {
	return domain.Because(api.CodeNotFound, "model %s is not stored for this tenant; upload it, and pin it to keep it", sha256)
}
