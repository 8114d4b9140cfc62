package gpu

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/proc"
)

// Host reads the machine's RAM and CPUs. It is not safe for concurrent use.
type Host struct {
	fs procfs.FS
	// dir is where fs is mounted.
	dir string
	// Name is the model of its processors.
	Name string
	// RAM is the machine's memory, or its cgroup's limit if that is lower.
	RAM domain.Bytes

	// busy and all are the CPUs' seconds when utilization was last worked out.
	busy, all, utilization float64
}

// OpenHost takes the figures that do not change.
func OpenHost() (*Host, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	memory, err := fs.Meminfo()
	if err != nil || memory.MemTotalBytes == nil {
		return nil, errors.Join(errors.New("cannot read the machine's memory"), err)
	}
	h := &Host{fs: fs, dir: procfs.DefaultMountPoint, Name: "CPU", RAM: domain.Bytes(*memory.MemTotalBytes)}
	if limit, err := memlimit.FromCgroup(); err == nil && limit < *memory.MemTotalBytes {
		h.RAM = domain.Bytes(limit)
	}
	if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
		h.Name = fmt.Sprintf("CPU (%d × %s)", len(cpus), cpus[0].ModelName)
	}
	return h, nil
}

// Available returns the RAM that can be taken without swapping. It is read
// for every job, so it parses one line and not all fifty.
func (h *Host) Available() (domain.Bytes, error) {
	_, rest, _ := strings.Cut(proc.Peek(h.dir+"/meminfo"), "MemAvailable:")
	figure, _, _ := strings.Cut(rest, "kB")
	kibibytes, err := strconv.ParseInt(strings.TrimSpace(figure), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("cannot read MemAvailable in %s/meminfo", h.dir)
	}
	return domain.Bytes(kibibytes) * domain.KiB, nil
}

// Utilization returns the share of the CPUs' time that was used lately.
func (h *Host) Utilization() (float64, error) {
	stat, err := h.fs.Stat()
	if err != nil {
		return 0, err
	}
	t := stat.CPUTotal
	busy := t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal
	// The kernel counts in hundredths of a second, so a shorter stretch says nothing.
	if all := busy + t.Idle + t.Iowait; all-h.all >= 0.1 {
		h.utilization = min(max((busy-h.busy)/(all-h.all), 0), 1)
		h.busy = busy
		h.all = all
	}
	return h.utilization, nil
}
