package test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/policy/access"
	"github.com/rendergate/rendergate/internal/scheduler"
)

var writeData = flag.String("write-data", "", "a new file in testdata, to keep a data folder in")

// fixtureNotes are what a later version must find. The key opens only this folder.
type fixtureNotes struct {
	Key, Done, Paused, ImageURL string
	// From format 2 on: a model that stays at its source, and the job of one that was deleted.
	Registered, Deleted string
}

// TestWriteADataFolder is run once for each format. What it wrote is never written again.
func TestWriteADataFolder(t *testing.T) {
	if *writeData == "" {
		t.Skip("-write-data names no file")
	}
	s := newScheduler(t)
	s.addWorker(nil, "--renderer", "cpu")
	s.awaitDevices(1)
	key, hash := access.NewKey()
	s.apply("retention: {max_age: 876000h}")
	origin := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(writeFile(t, "model.glb", ball(4))))))
	defer origin.Close()
	s.apply(fmt.Sprintf("retention: {max_age: 876000h}\nkeys: [{name: fixture, tenant: shop, admin: true, sha256: %q}]\n"+
		"tenants: {shop: {sources: [%q]}}", hash, origin.URL))
	s.Key = key
	model, err := s.Store(t.Context(), bytes.NewReader(ball(1)), true)
	check(t, err)
	done := s.awaitState(s.submit(ball(2), "views=turntable:2&width=64&height=64&label=sku:7"), api.Done)
	s.cli(0, "jobs pause --label run:later")
	paused := s.submit(ball(3), "priority=batch&width=64&height=64&label=run:later")
	registered, err := s.StoreWith(t.Context(), nil, options("label=range:spring&source="+origin.URL+"/model.glb"))
	check(t, err)
	s.awaitState(s.submit(nil, "width=64&height=64&model="+registered.SHA256), api.Done)
	deleted := s.awaitState(s.submit(ball(5), "width=64&height=64"), api.Done)
	s.cli(0, "models delete "+deleted.Model)
	s.plantHistory(20)

	js, err := jetstream.New(s.connect()) // the history must not age out of the fixture
	check(t, err)
	history, err := js.Stream(t.Context(), "KV_RENDERGATE_HISTORY")
	check(t, err)
	config := history.CachedInfo().Config
	config.MaxAge = 0
	_, err = js.UpdateStream(t.Context(), config)
	check(t, err)
	time.Sleep(time.Second) // for the learned costs
	s.stop(syscall.SIGTERM)

	notes, err := json.Marshal(fixtureNotes{key, done.ID, paused.ID, model.ImageURL, registered.SHA256, deleted.ID})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(s.data, "notes.json"), notes, 0o600))
	out, err := os.OpenFile(*writeData, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	check(t, err)
	z := zip.NewWriter(out)
	check(t, z.AddFS(os.DirFS(s.data)))
	check(t, z.Close())
	check(t, out.Close())
}

func TestTheDataOfEveryEarlierFormatOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("testdata/format-*.zip")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		openFixture(t, fixture, false)
	}
	openFixture(t, fixtures[len(fixtures)-1], true)
}

// openFixture reads the library from its log, unless it may use the index that the fixture has.
func openFixture(t *testing.T, fixture string, withIndex bool) {
	z, err := zip.OpenReader(fixture)
	check(t, err)
	data := filepath.Join(t.TempDir(), "data")
	check(t, os.CopyFS(data, z))
	check(t, z.Close())
	if !withIndex {
		check(t, os.RemoveAll(filepath.Join(data, scheduler.IndexFile)))
	}
	notes := decode[fixtureNotes](t, readFile(t, filepath.Join(data, "notes.json")))
	s := attach(t, start(t, nil, "scheduler", "--data", data, "--listen", anyPort, "--nats-listen", anyPort))
	s.request("GET", "/v1/jobs", nil).want(t, 401)
	s.Key = notes.Key

	second, err := s.View(t.Context(), notes.Done, 1)
	check(t, err)
	wantBall(t)(2, second.Data)
	s.cli(0, "jobs --json --label sku:7", notes.Done, `"azimuth":215`)
	done := decode[api.Job](t, s.request("GET", "/v1/jobs/"+notes.Done, nil, "Authorization", "Bearer "+s.Key).body)
	hit := s.submit(nil, "model="+done.Model+"&azimuth=215&width=64&height=64") // with no worker, only the cache can answer
	if !hit.Cached {
		t.Errorf("%s: the cache does not have a picture that was stored: %+v", fixture, hit)
	}
	s.cli(0, "policy get 1", "876000h")
	s.cli(0, "advise --scope cluster:default", "robust, from 2")
	s.request("GET", "/v1/calibrations", nil, "Authorization", "Bearer "+s.Key).want(t, 200, `"knee":8`)
	if notes.Registered != "" {
		s.cli(0, "models --json --label range:spring", notes.Registered, "/model.glb")
		jobs := decode[api.JobList](t, s.request("GET", "/v1/jobs?model="+notes.Registered, nil, "Authorization", "Bearer "+s.Key).body).Jobs
		picture, err := s.Result(t.Context(), jobs[0].ID)
		check(t, err)
		wantBall(t)(4, picture.Data)
		s.request("GET", "/v1/jobs/"+notes.Deleted+"/result", nil, "Authorization", "Bearer "+s.Key).want(t, 404, "deleted")
	}

	s.addWorker(nil, "--renderer", "cpu")
	s.awaitDevices(1)
	eventually(t, "the pinned model's signed URL gives its picture", func() bool {
		return s.request("GET", notes.ImageURL, nil).status == 200
	})
	paused := s.awaitReason(&api.Job{ID: notes.Paused}, api.CodePaused)
	s.cli(0, "jobs resume --label run:later")
	picture, err := s.Result(t.Context(), s.awaitState(paused, api.Done).ID)
	check(t, err)
	wantBall(t)(3, picture.Data)
}
