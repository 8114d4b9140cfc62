package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rendergate/rendergate/api"
)

func TestEveryPageOfModelsIsAskedForWithTheFilter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RequestURI() {
		case "/v1/models?label=a%3A1&limit=500":
			fmt.Fprint(w, `{"models":[{"sha256":"1"},{"sha256":"2"}],"next":"2"}`)
		case "/v1/models?cursor=2&label=a%3A1&limit=500":
			fmt.Fprint(w, `{"models":[{"sha256":"3"}],"next":"3"}`)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"code":"bad_option"}`)
		}
	}))
	defer server.Close()
	var got []string
	filter := url.Values{"label": {"a:1"}}
	for model, err := range (&Client{URL: server.URL}).Models(t.Context(), filter) {
		if problem, refused := errors.AsType[*api.Problem](err); refused {
			model.SHA256 = string(problem.Code)
		}
		got = append(got, model.SHA256)
	}
	if !slices.Equal(got, []string{"1", "2", "3", "bad_option"}) || len(filter) != 1 {
		t.Errorf("got %q, and the filter is now %v", got, filter)
	}
}

func TestStoringIsRepeatedAfterANetworkError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &script{answers: []string{"", `{"sha256":"1"}`}}
		c := &Client{URL: "http://test", HTTP: &http.Client{Transport: server}}
		model, err := c.StoreWith(t.Context(), strings.NewReader("model"), nil)
		if err != nil || model.SHA256 != "1" || !slices.Equal(server.got, []string{"model", "model"}) {
			t.Errorf("got %v and %v, having sent %q", model, err, server.got)
		}
	})
}
