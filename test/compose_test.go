package test

import (
	"os"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// topology runs docker-compose.yml's services as processes, with loopback ports for their addresses.
type topology struct {
	t         *testing.T
	addresses *strings.Replacer
	Services  map[string]struct {
		Command     []string
		Environment map[string]string
	}
}

func (c *topology) start(service string, env ...string) *process {
	s := c.Services[service]
	for name, value := range s.Environment {
		env = append([]string{name + "=" + c.addresses.Replace(value)}, env...)
	}
	args := strings.Fields(c.addresses.Replace(strings.Join(s.Command, " ")))
	if service == "nats" {
		return start(c.t, env, "nats-server", args...)
	}
	return start(c.t, env, strings.TrimPrefix(args[0], "rendergate-"), args[1:]...)
}

// readCompose takes the value of NATS_TOKEN.
func readCompose(t *testing.T, token string) *topology {
	text, err := os.ReadFile("../docker-compose.yml")
	check(t, err)
	nats := freePorts(t, 1)[0]
	c := &topology{t: t, addresses: strings.NewReplacer(
		"0.0.0.0:4222", nats, "nats:4222", nats, "0.0.0.0:8470", anyPort, "0.0.0.0:8471", anyPort,
		"/etc/nats", example(t, "nats"), "/data", t.TempDir(), "${NATS_TOKEN:-only-within-this-network}", token,
	)}
	check(t, yaml.Unmarshal(text, c))
	return c
}

func compose(t *testing.T) (*topology, *system) {
	c := readCompose(t, "sesame")
	c.start("nats")
	return c, attach(t, c.start("scheduler"))
}

func TestTheComposeTopologyRenders(t *testing.T) {
	t.Parallel()
	c, s := compose(t)
	c.start("worker")
	s.awaitDevices(1)
	wantRedBall(t, s.request("POST", "/v1/render?width=32&height=32&wait=80s", redBall().GLB()).want(t, 200).body, 32, 32)
}

// The server would read a token such as these as a number.
func TestTheExampleServerTakesATokenThatBeginsWithDigits(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"20262026", "12e", "5e7bcd"} {
		c := readCompose(t, token)
		c.start("nats")
		attach(t, c.start("scheduler")).request("GET", "/readyz", nil).want(t, 200)
	}
}
