package queue

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Server is a NATS server inside this process.
type Server struct {
	// Target reaches it without the network, also after a restart.
	Target
	options *server.Options
	log     *slog.Logger
	// patience is hungAfter, but in tests.
	patience time.Duration
	current  atomic.Pointer[instance]
}

// instance is the server from one start to the next.
type instance struct {
	*server.Server
	// stuck says that a write to one of its streams has failed.
	stuck atomic.Bool
}

// Embed starts a server that keeps its data in dir. It syncs every write: by
// default JetStream does so every two minutes, and a power cut loses the rest.
func Embed(dir, listen string, c *Credentials, log *slog.Logger) (*Server, error) {
	host, port, _ := net.SplitHostPort(listen)
	options := &server.Options{
		Host:          host,
		Authorization: c.Token,
		JetStream:     true,
		StoreDir:      dir,
		SyncAlways:    true,
		NoSigs:        true,
		// Its own limit would fail accepted jobs' writes too. The scheduler watches the disk instead.
		JetStreamMaxStore:  1 << 60,
		JetStreamMaxMemory: 1 << 30,
	}
	options.Port, _ = strconv.Atoi(port)
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if c.Cert != "" {
		var err error
		options.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: c.Cert, KeyFile: c.Key})
		if err != nil {
			return nil, fmt.Errorf("--nats-cert: %w", err)
		}
	}
	s := &Server{options: options, log: log, patience: hungAfter}
	if err := s.start(listen); err != nil {
		return nil, err
	}
	address := s.current.Load().Addr().(*net.TCPAddr)
	options.Port = address.Port // a restart must not draw another
	s.Target = Target{
		// With tls:// we would check our own certificate; others are told to use TLS anyway.
		URL:     "nats://" + address.String(),
		options: []nats.Option{nats.InProcessServer(s), nats.Token(c.Token)},
	}
	return s, nil
}

func (s *Server) start(listen string) error {
	// The server would only log this, and then never become ready.
	probe, err := net.Listen("tcp", listen)
	if err != nil {
		return fmt.Errorf("the embedded NATS server cannot listen (choose another --nats-listen, or use --nats): %w", err)
	}
	if err := probe.Close(); err != nil {
		return err
	}
	started, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	next := &instance{Server: started}
	next.SetLogger(serverLog{s.log.With("in", "nats-server"), &next.stuck}, false, false)
	next.Start()
	if !next.ReadyForConnections(5*time.Second) || !next.JetStreamEnabled() {
		next.Shutdown()
		return errors.New("the embedded NATS server did not start")
	}
	s.current.Store(next)
	return nil
}

// InProcessConn implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) { return s.current.Load().InProcessConn() }

// Stop stops the server and waits for it. Mend must have returned, and without an error.
func (s *Server) Stop() {
	current := s.current.Load()
	current.Shutdown()
	current.WaitForShutdown()
}

type serverLog struct {
	log   *slog.Logger
	stuck *atomic.Bool
}

// Errorf is the only way to hear of every write that fails. The server's health
// check misses those that it makes by itself, as when a message expires.
func (l serverLog) Errorf(format string, v ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.stuck.Store(true)
	}
	l.log.Error(fmt.Sprintf(format, v...))
}

func (l serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Fatalf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (serverLog) Debugf(string, ...any)             {}
func (serverLog) Tracef(string, ...any)             {}
