package queue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"
)

const (
	// mendEvery is short beside a lease's term. A look at a sound server costs next to nothing.
	mendEvery = 250 * time.Millisecond
	// A restart holds up reads too. So when they follow each other, the rest
	// between them doubles from shortestRest up to longestRest.
	shortestRest, longestRest = time.Second, 16 * time.Second
	// hungAfter is far longer than a slow disk holds a stream's lock.
	hungAfter = time.Minute
	// roomToRestart has space for the largest message.
	roomToRestart = leastPayload
)

// ErrHung means that the embedded server can be neither used nor stopped.
var ErrHung = errors.New("the embedded NATS server hangs, most likely after a full disk; " +
	"accepted jobs go on once the scheduler is started again")

// Mend restarts the server whenever a write has failed, until ctx ends. Nothing
// less makes that stream take writes again. It waits until the disk has room,
// since until then the server still answers reads.
//
// The server cuts a half-written message off its file, and had not acknowledged
// that one, so nothing that was stored is lost. Clients reconnect by themselves.
//
// A purge that meets a full disk deadlocks the server. Health keeps purges away
// from one, but the disk can fill in between. Only the end of the process helps
// then, and Mend returns ErrHung.
func (s *Server) Mend(ctx context.Context) error {
	var restarted time.Time
	rest, streams := shortestRest, 0
	for Pause(ctx, mendEvery) == nil {
		if current := s.current.Load(); current.sound() {
			if err := s.unlessHung(func() { streams = current.streams() }); err != nil {
				return err
			}
			continue
		}
		if time.Since(restarted) < rest || tryWriting(s.options.StoreDir) != nil {
			continue
		}
		rest = min(2*rest, longestRest)
		if time.Since(restarted) > 2*longestRest {
			rest = shortestRest
		}
		s.log.Warn("restarting the embedded NATS server, since a write failed and the disk has room again")
		if err := s.unlessHung(s.Stop); err != nil {
			return err
		}
		if err := s.startAgain(streams); err != nil {
			s.log.Error("the restart failed, and will be tried again", "error", err)
		}
		restarted = time.Now()
	}
	return nil
}

// unlessHung makes a call that takes every stream's lock. It counts ticks, not
// time, so that a process that was suspended does not take that for a hang.
func (s *Server) unlessHung(call func()) error {
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	for range s.patience / mendEvery {
		select {
		case <-returned:
			return nil
		case <-time.After(mendEvery):
		}
	}
	return ErrHung
}

// startAgain wants so many streams back. The server starts without one that it cannot open.
func (s *Server) startAgain(streams int) error {
	if err := s.start(net.JoinHostPort(s.options.Host, strconv.Itoa(s.options.Port))); err != nil {
		return err
	}
	if current := s.current.Load(); current.streams() < streams {
		current.stuck.Store(true)
		return fmt.Errorf("the server opened %d of its %d streams", current.streams(), streams)
	}
	return nil
}

// sound is false once JetStream has turned itself off, too.
func (i *instance) sound() bool { return i.JetStreamEnabled() && !i.stuck.Load() }

func (i *instance) streams() int { return i.GlobalAccount().JetStreamUsage().Streams }

// tryWriting finds what the free space does not show, such as a quota or a failing disk.
func tryWriting(dir string) error {
	f, err := os.CreateTemp(dir, "room-")
	if err != nil {
		return err
	}
	removed := os.Remove(f.Name())
	_, err = f.Write(make([]byte, roomToRestart))
	return errors.Join(removed, err, f.Sync(), f.Close())
}
