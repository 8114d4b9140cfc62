package render

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/proc"
	"github.com/rendergate/rendergate/internal/render/gl"
)

// A child inherits only these variables. The worker's own may hold credentials,
// and a renderer runs on files from strangers.
var (
	inheritedNames = []string{
		"PATH", "HOME", "USER", "LANG", "TZ", "DISPLAY", "LD_LIBRARY_PATH", "LD_PRELOAD", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR",
		"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "NODE_PATH", "GOCOVERDIR",
	}
	inheritedPrefixes = []string{"LC_", "__EGL_", "__GL", "EGL_", "LIBGL_", "MESA_", "GALLIUM_", "LP_", "VK_", "CUDA_", "OMP_", "BLENDER_"}
)

// Environment returns a renderer's environment: the harmless part of ours, the
// variables named in extra, and the device.
func Environment(gpuUUID string, extra []string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inheritedNames, name) && !slices.Contains(extra, name) &&
			!slices.ContainsFunc(inheritedPrefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	})
	return append(env, "CUDA_VISIBLE_DEVICES="+gpuUUID)
}

const (
	// leak is how much RAM an idle renderer may keep before it is replaced. One
	// with Mesa's shaders and every decoder compiled has about 200 MiB.
	leak = 256 * domain.MiB
	// lifetime bounds slower leaks, in jobs.
	lifetime = 2000
	// batchNiceness leaves a batch job about a tenth of a CPU that others want too.
	batchNiceness = 10
	// Left to adapt this, glibc keeps freed textures and buffers for itself.
	mmapThreshold = "MALLOC_MMAP_THRESHOLD_=262144"
)

// ErrReset means that a GPU reset lost the renderer's context through no fault
// of the job, which may run again in another Process.
var ErrReset = gl.ErrReset

// Process is a warm renderer. It takes one job at a time.
type Process struct {
	// Priority is that of the jobs that it is for.
	Priority domain.Priority

	spec  Spec
	child *proc.Child
	jobs  int
	spent bool
	lost  bool
}

// Start starts a renderer. It is set up by its first call.
func Start(spec Spec, priority domain.Priority, extraEnv []string) (*Process, error) {
	env := Environment(spec.GPU, extraEnv)
	if spec.Renderer == domain.RendererGL {
		env = append(env, mmapThreshold)
	}
	child, err := proc.Start(Role, env)
	if err != nil {
		return nil, err
	}
	if priority == domain.Batch { // only root could undo it, so renderers are not shared between priorities
		_ = syscall.Setpriority(syscall.PRIO_PGRP, child.PID(), batchNiceness) // it fails if we are nicer already
	}
	return &Process{Priority: priority, spec: spec, child: child}, nil
}

// PID returns the id of the process at the root of the renderer's tree.
func (p *Process) PID() int { return p.child.PID() }

// Stop ends the renderer.
func (p *Process) Stop() { p.child.Stop() }

// Exited reports whether the renderer has ended.
func (p *Process) Exited() bool { return p.child.Exited() }

// Reusable reports whether the renderer is fit for another job.
func (p *Process) Reusable() bool {
	return !p.spent && !p.Exited() && p.jobs < lifetime && proc.RSS(p.PID()) < leak
}

// Lost reports whether the renderer has found that a GPU reset lost its context, whoever caused that.
func (p *Process) Lost() bool { return p.lost }

// Render runs a job; with nil it only sets the renderer up. If ctx ends first,
// the renderer is killed and the error is the context's cause. A *domain.Reason
// says how the render failed, and ErrReset that the job may simply run again.
// Any other error is this machine's fault.
func (p *Process) Render(ctx context.Context, job *Job) (Result, error) {
	p.jobs++
	result, err := p.call(ctx, job, 0)
	if job == nil || p.spec.Command == nil {
		return result, err
	}
	for view := 1; view < len(job.Views) && err == nil; view++ {
		if job.BetweenRuns != nil {
			job.BetweenRuns()
		}
		var next Result
		next, err = p.call(ctx, job, view)
		result.add(next)
	}
	return result, err
}

func (p *Process) call(ctx context.Context, job *Job, view int) (Result, error) {
	p.child.Output.Take()
	var a answer
	err := p.child.Call(ctx, request{p.spec, job, view}, &a)
	if exit, died := errors.AsType[*proc.ExitError](err); died {
		why := domain.Because(api.CodeRenderFailed, "the renderer crashed: %v", exit)
		output := p.child.Output.Take()
		if exit.Killed || strings.Contains(output, "out of memory") {
			why = domain.Because(api.CodeOutOfMemory, "the renderer was ended, most likely for lack of RAM")
		}
		why.Output = proc.End(output)
		err = why
	} else if a.Reset {
		err = ErrReset
	} else if a.Reason != nil {
		err = a.Reason
	} else if a.Fault != "" {
		err = errors.New(a.Fault)
	}
	// After a failure, a driver's state is anybody's guess.
	driverFailed := err != nil && p.spec.Renderer == domain.RendererGL && (a.Reason == nil || a.Reason.Code == api.CodeOutOfMemory)
	p.lost = p.lost || a.Reset || a.ContextLost
	p.spent = p.spent || driverFailed || p.lost
	return a.Result, err
}
