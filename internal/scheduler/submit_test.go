package scheduler_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/model/sample"
	"github.com/rendergate/rendergate/internal/scheduler"
	"github.com/rendergate/rendergate/internal/scheduler/monitor/metricstest"
	"github.com/rendergate/rendergate/internal/store"
)

type edgeFunc func(*domain.Profile) *domain.Reason

func (f edgeFunc) Measured(_ context.Context, model *domain.Profile) *domain.Reason { return f(model) }

func unread(request *scheduler.Request) bool {
	return int64(request.Body.(*bytes.Reader).Len()) == request.Length
}

func TestAnAcceptedJobAndItsModelAreStoredBeforeSubmitReturns(t *testing.T) {
	r := alone(t, "")
	job := r.submit(model(1), "priority=batch&deadline=1h&label=run:1&width=24")
	stored := r.storage()
	record, err := stored.records.ReadJob(t.Context(), job.ID)
	must(t, err)
	if record == nil || record.State != api.Queued || record.Tenant != "acme" || record.Priority != domain.Batch {
		t.Fatalf("the record is %+v", record)
	}
	if record.Labels["run"] != "1" || record.Views[0].Width != 24 || record.Model.SHA256 != hashOf(model(1)) {
		t.Errorf("the record asks for something else: %+v", record)
	}
	if record.Cluster != "default" || record.Tier != "simple" || record.Profile.Drawn.Triangles != 2 {
		t.Errorf("it was not profiled and placed: %+v", record)
	}
	if waits := record.Deadline.Sub(record.Created); waits <= time.Hour || waits > time.Hour+patience {
		t.Errorf("it may wait for %v, want an hour from when its model was stored", waits)
	}
	var kept bytes.Buffer
	must(t, store.New(stored.blobs, nil).Get(t.Context(), record.Model.Blob, &kept))
	if !bytes.Equal(kept.Bytes(), model(1)) {
		t.Error("the store has other bytes")
	}
}

func TestARefusedRequestLeavesNothingBehind(t *testing.T) {
	r, _ := withWorker(t, "")
	for _, c := range []struct {
		model []byte
		query string
		code  api.Code
	}{
		{nil, "", api.CodeEmptyBody},
		{[]byte("<html>"), "", api.CodeNotGLTF},
		{model(1)[:100], "", api.CodeTruncated},
		{model(1), "camera=missing", api.CodeBadOption},
		{model(1), "cluster=elsewhere", api.CodeUnknownCluster},
		{model(1), "model=" + hashOf(model(1)), api.CodeBadOption},
		{nil, "model=" + hashOf(model(1)), api.CodeNotFound},
		{nil, "source=http://127.0.0.1:1/a.glb", api.CodeURLNotAllowed},
		{model(1), "output=http://127.0.0.1:1/a.png", api.CodeURLNotAllowed},
	} {
		r.refuse(r.request(c.model, c.query), c.code)
	}
	r.wantJobs(0)
	if keys := r.storage().keys(t); len(keys) > 0 {
		t.Errorf("the store has %v", keys)
	}
}

func (r *replica) fillBatchQueue() {
	r.t.Helper()
	waitFor(r.t, "the queue is full", func() bool {
		_, err := r.Submitter.Submit(r.t.Context(), r.request(model(2), "priority=batch&cache=false"))
		return codeOf(err) == api.CodeOverloaded
	})
}

func TestABatchJobIsRefusedBeforeItsBodyIsRead(t *testing.T) {
	r := alone(t, "batch: {max_jobs: 1}")
	r.submit(model(1), "priority=batch")
	r.fillBatchQueue()
	request := r.request([]byte("never read"), "priority=batch")
	if why := r.refuse(request, api.CodeOverloaded); !unread(request) || why.RetryAfter <= 0 {
		t.Errorf("its body was read, or it may come again after %v", why.RetryAfter)
	}
}

func TestAnInteractiveJobIsRefusedUnreadOnlyIfItDeclaresItsModel(t *testing.T) {
	r := alone(t, "")
	declared := r.request(model(1), "")
	declared.Declared = &domain.Profile{Drawn: domain.Counts{Triangles: 2}}
	r.refuse(declared, api.CodeNoHealthyDevice)
	if !unread(declared) {
		t.Error("the declared model was read")
	}
	sub, err := r.Submitter.Submit(t.Context(), r.request(model(1), ""))
	wantRefusal(t, err, api.CodeNoHealthyDevice)
	if sub.Asked.Profile.Bounds == nil {
		t.Error("the refusal has no bounds to draw a placeholder from")
	}
}

func TestOneTiersRateDoesNotRefuseAModelWhoseTierIsNotKnownYet(t *testing.T) {
	r, _ := withStalledWorker(t, "tiers: [{name: small, max_triangles: 10, rate: 0.0001}, {name: large}]")
	r.submit(model(1), "priority=batch")
	r.refuse(r.request(model(2), "priority=batch"), api.CodeTierLimit)
	if job := r.submit(sample.Probe(), "priority=batch"); job.Tier != "large" {
		t.Errorf("its tier is %q", job.Tier)
	}
}

func TestAJobThatNoDeviceCanHoldIsRefused(t *testing.T) {
	r, w := withWorker(t, "")
	w.Change(func(report *domain.Report) {
		report.Devices[0].Total = domain.MiB
		report.Devices[0].Free = domain.MiB
	})
	waitFor(t, "the device is small", func() bool { return r.cluster().Devices[0].TotalBytes == int64(domain.MiB) })
	r.refuse(r.request(model(1), ""), api.CodeTooLargeForDevices)
}

func TestTheEdgeIsAskedAboutTheMeasuredModel(t *testing.T) {
	r, _ := withWorker(t, "")
	request := r.request(model(1), "")
	request.Edge = edgeFunc(func(p *domain.Profile) *domain.Reason {
		return domain.Because(api.CodeRateLimited, "%d triangles", p.Drawn.Triangles)
	})
	if why := r.refuse(request, api.CodeRateLimited); why.Message != "2 triangles" {
		t.Errorf("the edge saw %s", why.Message)
	}
	r.wantJobs(0)
}

func TestAPanicAtTheEdgeGivesBackTheSpooledFileAndTheKey(t *testing.T) {
	r, _ := withWorker(t, "")
	request := keyed("k", r.request(append(model(1), make([]byte, 1<<20)...), "")) // a small model gets no file
	request.Edge = edgeFunc(func(*domain.Profile) *domain.Reason { panic("at the edge") })
	func() {
		defer func() { _ = recover() }()
		_, _ = r.Submitter.Submit(t.Context(), request)
	}()
	if open := r.spooled(); len(open) > 0 {
		t.Errorf("still open: %v", open)
	}
	r.metrics().Want(t, metricstest.Series{"decisions_total{cluster=default,reason=unavailable}": 1})
	r.accept(keyed("k", r.request(model(1), "")))
}

func TestAJobThatCannotBeStoredIsTakenOutOfTheBucket(t *testing.T) {
	r := alone(t, "")
	r.submit(model(1), "priority=batch")
	stream, err := r.storage().Stream(t.Context(), "RENDERGATE_JOBS")
	must(t, err)
	config := stream.CachedInfo().Config
	config.MaxMsgs = 1
	_, err = r.storage().UpdateStream(t.Context(), config)
	must(t, err)

	sub, err := r.Submitter.Submit(t.Context(), r.request(model(2), "priority=batch"))
	if err == nil || sub.Job != nil {
		t.Fatalf("got %+v and %v from a stream that takes no more", sub.Job, err)
	}
	r.addWorker("w").EndAs("", nil) // once that shows, the snapshot is from after the failure
	if c := r.cluster(); c.Queued+c.Running != 1 {
		t.Errorf("%d jobs wait and %d run, want only the stored one", c.Queued, c.Running)
	}
	r.wantJobs(1)
}

func TestAModelIsStoredOnceForEachTenant(t *testing.T) {
	r := alone(t, "")
	first := r.submit(model(1), "priority=batch&width=1")
	again := r.submit(model(1), "priority=batch&width=2")
	named := r.submit(nil, "priority=batch&width=3&model="+hashOf(model(1)))
	if again.Model != first.Model || named.Model != first.Model || named.Profile.Drawn != first.Profile.Drawn {
		t.Errorf("the models are %v, %v and %v", first.Model, again.Model, named.Model)
	}
	r.refuse(from(rival, r.request(nil, "priority=batch&model="+hashOf(model(1)))), api.CodeNotFound)
	r.accept(from(rival, r.request(model(1), "priority=batch")))
	if keys := r.storage().keys(t); len(keys) != 2 {
		t.Errorf("the store has %v, want one blob for each tenant", keys)
	}
}

func TestAModelThatHasGoneFromTheStoreIsStoredAgainOrAskedFor(t *testing.T) {
	r := alone(t, "")
	first, stored := r.submit(model(1), "priority=batch"), r.storage()
	must(t, stored.blobs.Delete(t.Context(), first.Model.Blob.Key))
	r.refuse(r.request(nil, "priority=batch&width=2&model="+first.Model.SHA256), api.CodeNotFound)
	again := r.submit(model(1), "priority=batch&width=2")
	if again.Model.Blob.Key == first.Model.Blob.Key {
		t.Error("it took a name that the collector may be deleting")
	}
	must(t, store.New(stored.blobs, nil).Check(t.Context(), again.Model.Blob))
}

func TestAnEstimateQueuesAndStoresNothing(t *testing.T) {
	r, _ := withStalledWorker(t, "")
	estimate, err := r.Submitter.Estimate(t.Context(), r.request(model(1), ""))
	must(t, err)
	r.wantJobs(0)
	if keys := r.storage().keys(t); len(keys) > 0 {
		t.Errorf("the store has %v", keys)
	}
	job := r.submit(model(1), "")
	byHash, err := r.Submitter.Estimate(t.Context(), r.request(nil, "model="+job.Model.SHA256))
	must(t, err)
	for _, e := range []api.Estimate{estimate, byHash} {
		if e.Cost.VRAMBytes == 0 || e.Cost.VRAMBytes != int64(job.Cost.VRAM) || e.Profile.Triangles != 2 {
			t.Errorf("the estimate is %+v, and the job costs %+v", e, job.Cost)
		}
	}
	for query, code := range map[string]api.Code{
		"cluster=elsewhere":               api.CodeUnknownCluster,
		"camera=missing":                  api.CodeBadOption,
		"output=http://127.0.0.1:1/a.png": api.CodeURLNotAllowed,
	} {
		_, err = r.Submitter.Estimate(t.Context(), r.request(model(1), query))
		wantRefusal(t, err, code)
	}
}
