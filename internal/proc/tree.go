package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/rendergate/rendergate/internal/domain"
)

// Tree returns pid and its descendants. Processes come and go while it looks,
// so one that cannot be read is simply left out.
func Tree(pid int) []int {
	tree := []int{pid}
	for i := 0; i < len(tree); i++ {
		tasks := fmt.Sprintf("/proc/%d/task/", tree[i])
		threads, _ := os.ReadDir(tasks)
		for _, thread := range threads {
			for field := range strings.FieldsSeq(Peek(tasks + thread.Name() + "/children")) {
				if child, err := strconv.Atoi(field); err == nil {
					tree = append(tree, child)
				}
			}
		}
	}
	return tree
}

// Parent returns the parent of a process, or 0 if it is not there.
func Parent(pid int) int {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := p.Stat()
	return stat.PPID
}

// RSS returns the resident memory of some processes.
func RSS(pids ...int) (total domain.Bytes) {
	for _, pid := range pids {
		var size, pages int
		_, _ = fmt.Sscan(Peek(fmt.Sprintf("/proc/%d/statm", pid)), &size, &pages) // it has gone
		total += domain.Bytes(pages * os.Getpagesize())
	}
	return total
}

// Peek reads a short file of /proc, with a third of os.ReadFile's system calls.
// One that cannot be read is empty.
func Peek(path string) string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var text [4096]byte
	n, _ := syscall.Read(fd, text[:])
	if n > len(text)/2 { // there may be more
		all, _ := os.ReadFile(path)
		return string(all)
	}
	return string(text[:max(n, 0)])
}

// PeakRSS returns this process's highest resident memory since the last call.
func PeakRSS() domain.Bytes {
	var status procfs.ProcStatus
	if self, err := procfs.Self(); err == nil {
		status, _ = self.NewStatus()
	}
	if os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) != nil {
		return 0 // the peak may be an earlier job's
	}
	return domain.Bytes(status.VmHWM)
}

// killDescendants kills until it finds nothing new, since a process can fork
// between being listed and being killed.
func killDescendants(pid int) {
	killed := map[int]bool{}
	for before := -1; before < len(killed); {
		before = len(killed)
		for _, descendant := range Tree(pid)[1:] {
			_ = syscall.Kill(descendant, syscall.SIGKILL)
			killed[descendant] = true
		}
	}
}

// Sweep kills and reaps whatever a finished command left running. It is for a
// process in Serve that is waiting for no other child.
func Sweep() {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err != nil {
			return
		}
		if pid == 0 {
			killDescendants(os.Getpid())
			_, _ = syscall.Wait4(-1, nil, 0, nil)
		}
	}
}
