package httpapi

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/rendergate/rendergate/internal/frontend/door/doortest"
)

func TestAGatheredAnswerIsWholeAndLeavesTheConnectionFitForTheNext(t *testing.T) {
	policy := doortest.NewStub(t, "").Desk.Gate.Access()
	bodyOf := func(size int) []byte { return bytes.Repeat([]byte{byte(size)}, size) }
	for name, start := range map[string]func(*httptest.Server){"plain": (*httptest.Server).Start, "TLS": (*httptest.Server).StartTLS} {
		conns := make(chan *gatheringConn, 10)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(r.URL.RawQuery)
			w.Header().Set("Content-Length", r.URL.RawQuery)
			if n, err := (&call{ResponseWriter: w, r: r, policy: policy}).writeWhole(bodyOf(size)); n != size || err != nil {
				t.Errorf("%s: it wrote %d of %d, with %v", name, n, size, err)
			}
			conn, _ := r.Context().Value(connKey{}).(*gatheringConn)
			conns <- conn
		}))
		server.Listener = Gathering(server.Listener)
		server.Config.ConnContext = ConnContext
		start(server)
		t.Cleanup(server.Close)
		used := map[*gatheringConn]bool{}
		for _, size := range []int{30_000, 1, freeStep + 1, 5000} {
			answer, err := server.Client().Get(server.URL + "?" + strconv.Itoa(size))
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(answer.Body)
			if err != nil || answer.Body.Close() != nil || !bytes.Equal(body, bodyOf(size)) {
				t.Errorf("%s: got %d bytes of %d, and %v", name, len(body), size, err)
			}
			used[<-conns] = true
		}
		if len(used) != 1 || used[nil] {
			t.Errorf("%s: the connections were %v", name, used)
		}
	}
}
