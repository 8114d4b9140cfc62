package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

// net/http sends an answer's first 4 KiB by themselves, and then the rest. A system
// call and a packet are much of what a hit on a small picture costs, so the two go in one.

// Gathering returns a listener whose connections can do that. TLS goes on top of it.
func Gathering(l net.Listener) net.Listener { return gatheringListener{l} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &gatheringConn{TCPConn: tcp}, err
	}
	return conn, err
}

type connKey struct{}

// ConnContext is for the http.Server of a Gathering listener.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

type gatheringConn struct {
	*net.TCPConn

	// mu is needed because TLS may write an alert from another goroutine. It is taken last.
	mu sync.Mutex
	// gathered is nil unless writes are being gathered. It holds one, until the next.
	gathered *[]byte
}

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.TCPConn.Write(p)
	}
	if len(*c.gathered) == 0 {
		*c.gathered = append(*c.gathered, p...)
		return len(p), nil
	}
	both, first := net.Buffers{*c.gathered, p}, len(*c.gathered)
	*c.gathered = (*c.gathered)[:0]
	n, err := both.WriteTo(c.TCPConn)
	return max(int(n)-first, 0), err
}

func (c *gatheringConn) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = gatherBuffers.Get().(*[]byte)
}

// send closes the connection if it fails, since net/http has been told that the writes went well.
func (c *gatheringConn) send() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	if len(*c.gathered) > 0 {
		_, err = c.TCPConn.Write(*c.gathered)
	}
	if err != nil {
		_ = c.Close()
	}
	*c.gathered = (*c.gathered)[:0]
	gatherBuffers.Put(c.gathered)
	c.gathered = nil
	return err
}

// writeWhole writes all of an answer's body, whose length has been declared.
func (c *call) writeWhole(body []byte) (n int, err error) {
	conn, can := c.r.Context().Value(connKey{}).(*gatheringConn)
	if !can || c.r.ProtoMajor != 1 || c.policy.Paced {
		return c.Write(body)
	}
	conn.begin()
	defer func() { err = errors.Join(err, conn.send()) }()
	n, err = c.Write(body)
	return n, errors.Join(err, c.conn().Flush())
}
