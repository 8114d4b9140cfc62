package test

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rendergate/rendergate/internal/proc"
)

// costBaseline is the commit that a job's cost is set against. It stays when there is a new release.
const costBaseline = "db8343fbba92093f6d82b17b1542aef9b216f7d8"

// buildCommit builds a commit's scheduler and worker as today's are built, and returns their folder.
func buildCommit(b *testing.B, commit string) string {
	if err := exec.Command("git", "cat-file", "-e", commit).Run(); err != nil {
		b.Skipf("this needs git, and a history with the commit %.7s: %v", commit, err)
	}
	dir := b.TempDir()
	source := filepath.Join(dir, "source.tar")
	for _, words := range [][]string{
		{"git", "-C", "..", "archive", "-o", source, commit},
		{"tar", "-xf", source, "-C", dir},
		{"go", "build", "-C", dir, "-tags=nodynamic", "-o", "bin/", "./cmd/scheduler", "./cmd/worker"},
	} {
		if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", words, err, output)
		}
	}
	return filepath.Join(dir, "bin")
}

// contender is one version's scheduler, with its NATS server, and its worker.
type contender struct {
	*system
	worker *process
}

func newContender(b *testing.B, programs, renderer string) *contender {
	start := func(program string, args ...string) *process {
		cmd := command(b, nil, program, append(args, "--data", b.TempDir(), "--listen", anyPort)...)
		cmd.Path = filepath.Join(programs, program)
		return supervise(b, cmd)
	}
	s := attach(b, start("scheduler", "--nats-listen", anyPort))
	return &contender{system: s, worker: start("worker", "--nats", s.nats, "--exec", renderer)}
}

// cpuUse is user and system time. children are the worker's renderers and their commands.
type cpuUse struct{ scheduler, worker, children time.Duration }

func (c *contender) cpuSoFar() (use cpuUse) {
	use.scheduler, _ = cpuOf(c.cmd.Process.Pid)
	use.worker, use.children = cpuOf(c.worker.cmd.Process.Pid)
	for _, pid := range proc.Tree(c.worker.cmd.Process.Pid)[1:] {
		own, reaped := cpuOf(pid)
		use.children += own + reaped
	}
	return use
}

// cpuOf returns a process's own time, and that of the children that it has reaped. One that has gone has none.
func cpuOf(pid int) (own, reaped time.Duration) {
	const tick = 10 * time.Millisecond // the unit of /proc
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0
	}
	stat, _ := p.Stat()
	return time.Duration(stat.UTime+stat.STime) * tick, time.Duration(stat.CUTime+stat.CSTime) * tick
}

func (u cpuUse) perJob(before cpuUse, jobs time.Duration) cpuUse {
	return cpuUse{
		scheduler: (u.scheduler - before.scheduler) / jobs,
		worker:    (u.worker - before.worker) / jobs,
		children:  (u.children - before.children) / jobs,
	}
}

func (u cpuUse) ours() float64 { return (u.scheduler + u.worker).Seconds() }
func (u cpuUse) all() float64  { return u.ours() + u.children.Seconds() }

// BenchmarkJobRate sets the CPU that a tiny job takes against what it took at costBaseline.
// The two take turns, so that both meet the same machine. Each is charged for the
// other's turns too, so that work which is put off still counts.
func BenchmarkJobRate(b *testing.B) {
	const turns, turn = 6, 1000
	renderer := idleRenderer(b)
	today, baseline := newContender(b, bin, renderer), newContender(b, buildCommit(b, costBaseline), renderer)
	today.churn(0, turn)
	baseline.churn(0, turn)

	todayBefore, baselineBefore := today.cpuSoFar(), baseline.cpuSoFar()
	var todayRate, baselineRate float64
	for i := 1; i <= turns; i++ {
		todayRate += today.churn(i*turn, (i+1)*turn) / turns
		baselineRate += baseline.churn(i*turn, (i+1)*turn) / turns
	}
	now, then := today.cpuSoFar().perJob(todayBefore, turns*turn), baseline.cpuSoFar().perJob(baselineBefore, turns*turn)

	const figures = "%s: %.0f jobs/s; a job takes %v in the scheduler, %v in the worker and %v in the worker's children"
	b.Logf(figures, costBaseline[:7], baselineRate, then.scheduler, then.worker, then.children)
	b.Logf(figures, "today", todayRate, now.scheduler, now.worker, now.children)
	b.Logf("with the children, the ratio is %.3g", now.all()/then.all())
	atMost(b, "of-baseline-CPU", now.ours()/then.ours(), 0.5)
}
