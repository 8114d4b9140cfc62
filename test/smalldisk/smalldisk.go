// Package smalldisk gives a test a disk of its own, which it may fill.
//
// The disk is a tmpfs in the mount namespace of a child process, and is reached
// through that process's root in /proc. So it needs no privileges, and ends with the test.
package smalldisk

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Disk is a small file system.
type Disk struct {
	// Dir is an empty folder on it.
	Dir string
	t   testing.TB
}

// New mounts a disk of so many MiB. Where that is not allowed, it skips the test.
func New(t testing.TB, mebibytes int) *Disk {
	t.Helper()
	at := t.TempDir()
	script := fmt.Sprintf(`mount -t tmpfs -o size=%dm disk "$0" && mkdir "$0/data" && echo mounted && exec cat`, mebibytes)
	holder := exec.Command("unshare", "-rm", "sh", "-c", script, at)
	var complaints strings.Builder
	holder.Stderr = &complaints
	in, err := holder.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := holder.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := holder.Start(); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	if !bufio.NewScanner(out).Scan() {
		t.Skipf("cannot mount a small disk: %v: %s", holder.Wait(), &complaints)
	}
	t.Cleanup(func() {
		_ = in.Close()
		_ = holder.Wait()
	})

	d := &Disk{Dir: fmt.Sprintf("/proc/%d/root%s/data", holder.Process.Pid, at), t: t}
	var stat syscall.Statfs_t
	if err := syscall.Statfs(d.Dir, &stat); err != nil || int64(stat.Blocks)*stat.Bsize != int64(mebibytes)<<20 {
		t.Skipf("cannot reach the small disk: %v", err) // and so no other disk is ever filled
	}
	return d
}

// Fill takes every free byte, as another program might, and any that come free, until empty is called.
func (d *Disk) Fill() (empty func()) {
	d.t.Helper()
	f, err := os.CreateTemp(filepath.Dir(d.Dir), "filler-")
	if err != nil {
		d.t.Fatal(err)
	}
	chunk := make([]byte, 256<<10)
	take := func() {
		for {
			if _, full := f.Write(chunk); full != nil {
				return
			}
		}
	}
	take()
	ctx, stop := context.WithCancel(d.t.Context())
	var filling sync.WaitGroup
	filling.Go(func() {
		for ctx.Err() == nil {
			take()
			time.Sleep(5 * time.Millisecond)
		}
	})
	empty = sync.OnceFunc(func() {
		stop()
		filling.Wait()
		_ = f.Close()
		if err := os.Remove(f.Name()); err != nil {
			d.t.Error(err)
		}
	})
	d.t.Cleanup(empty)
	return empty
}
