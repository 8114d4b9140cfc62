package engine

import (
	"encoding/json"
	"strconv"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
)

var crash = domain.Because(api.CodeRenderFailed, "it crashed")

func TestAQuarantineThatNamesNoTenantHoldsForAllUntilItIsReleased(t *testing.T) {
	const stored = `{"suspects": [
		{"cluster": "default", "model": "poison", "count": 3, "reason": "it crashed", "last": "2026-01-01T00:00:00Z"},
		{"cluster": "default", "model": "unlucky", "count": 2, "reason": "it crashed", "last": "2026-01-01T00:00:00Z"}]}`
	var shared Shared
	if err := json.Unmarshal([]byte(stored), &shared); err != nil {
		t.Fatal(err)
	}
	l := newLonely("A")
	l.Adopt(l.now, &shared)
	poison := suspect{Tenant: "acme", Cluster: DefaultCluster, Model: "poison"}
	unlucky := suspect{Tenant: "acme", Cluster: DefaultCluster, Model: "unlucky"}
	l.quarantine.strike(l.now, unlucky, crash)
	if l.quarantine.refusal(poison) == nil || l.quarantine.refusal(unlucky) != nil || len(l.Overview().Quarantine) != 1 {
		t.Errorf("the suspects are %+v", l.quarantine.suspects())
	}
	if !l.Release("poison") || l.quarantine.refusal(poison) != nil {
		t.Error("the model was not released")
	}
}

func TestOneTenantsBadModelsDoNotPushAnothersOutOfQuarantine(t *testing.T) {
	q, now := quarantine{}, time.Unix(1e9, 0)
	poison := suspect{Tenant: "acme", Model: "poison"}
	for range maxStrikes {
		q.strike(now, poison, crash)
	}
	for i := range maxSuspects + 10 {
		q.strike(now.Add(time.Hour), suspect{Tenant: "careless", Model: strconv.Itoa(i)}, crash)
	}
	if list := q.list(); len(q) != maxSuspects || len(list) != 1 || list[0].Tenant != "acme" {
		t.Errorf("of %d suspects, these are quarantined: %+v", len(q), list)
	}
}

func TestAPictureOfOneEditionProvesNoOther(t *testing.T) {
	drawn := &domain.Job{Edition: "1"}
	if !proves(drawn, drawn.Again("again")) || proves(drawn, &domain.Job{Edition: "2"}) {
		t.Error("want only a job of the same edition to be proven")
	}
}
