package gpu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// fakeHost returns a host, and a function that writes a file of its /proc.
func fakeHost(t *testing.T) (*Host, func(name, text string)) {
	dir := t.TempDir()
	fs, err := procfs.NewFS(dir)
	if err != nil {
		t.Fatal(err)
	}
	return &Host{fs: fs, dir: dir}, func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheHostNeverOffersMoreThanTheMachineHas(t *testing.T) {
	h, err := OpenHost()
	if err != nil {
		t.Fatal(err)
	}
	memory, err := h.fs.Meminfo()
	if err != nil || h.RAM <= 0 || uint64(h.RAM) > *memory.MemTotalBytes || !strings.HasPrefix(h.Name, "CPU") {
		t.Errorf("got %q with %v: %v", h.Name, h.RAM, err)
	}
}

func TestThePageCacheCountsAsAvailable(t *testing.T) {
	h, write := fakeHost(t)
	write("meminfo", "MemTotal: 8192 kB\nMemFree: 1024 kB\nMemAvailable: 4096 kB")
	if got, err := h.Available(); got != 4*mib || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	write("meminfo", "MemTotal: 8192 kB")
	if got, err := h.Available(); got != 0 || err == nil {
		t.Errorf("without the figure: %v, %v", got, err)
	}
}

func TestCPUUtilisationIsOfTheLatestStretchThatSaysAnything(t *testing.T) {
	h, write := fakeHost(t)
	if _, err := h.Utilization(); err == nil {
		t.Error("no error without /proc/stat")
	}
	for _, step := range []struct {
		why string
		// ticks are user, nice, system, idle, iowait, irq, softirq and steal.
		ticks string
		want  float64
	}{
		{"waiting for a disk is idle", "100 100 100 100 100 100 100 100", 0.75},
		{"too short a stretch", "100 100 100 105 100 100 100 100", 0.75},
		{"the past does not count", "200 100 100 400 100 100 100 100", 0.25},
		{"iowait can run backwards", "400 100 100 400 0 100 100 100", 1},
	} {
		write("stat", "cpu  "+step.ticks+" 0 0")
		if got, err := h.Utilization(); got != step.want || err != nil {
			t.Errorf("%s: got %v, %v", step.why, got, err)
		}
	}
}
