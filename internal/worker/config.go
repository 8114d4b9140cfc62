package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/render"
	"github.com/rendergate/rendergate/internal/render/exec"
)

// auto is the value of --renderer that leaves the choice to the worker.
const auto = "auto"

// Config is how a worker is set up. The tags make its fields flags, and give their defaults.
type Config struct {
	Cluster     string   `default:"default" help:"The cluster to join."`
	Renderer    string   `default:"auto" enum:"auto,gl,cpu,blender,exec" help:"auto, gl, cpu, blender or exec. auto is gl where EGL loads, and otherwise cpu."`
	Exec        string   `placeholder:"'CMD {input} {output}'" help:"The command of the exec renderer. Fields: {input} {output} {width} {height} {gpu_uuid} {options}."`
	ExecEnv     []string `placeholder:"NAME" help:"Environment variables to pass on to the renderer, besides the harmless ones."`
	ExecVersion string   `placeholder:"TEXT" help:"Change this when the command starts to draw differently. Cached pictures and learned costs are kept by it."`
	Blender     string   `default:"blender" help:"The Blender program."`

	GPUs []string `name:"gpus" placeholder:"LIST" help:"GPUs to use, by index or UUID. The default is all."`
	// MaxVRAM, KeepFree and MaxRAM are in bytes. Zero means no limit, no margin beyond the usual one, and the default budget.
	MaxVRAM    domain.Size `name:"max-vram" placeholder:"SIZE" help:"Most memory to reserve on each device."`
	KeepFree   domain.Size `placeholder:"SIZE" help:"Memory always to leave free on each device, for its other users."`
	MaxRAM     domain.Size `name:"max-ram" placeholder:"SIZE" help:"RAM budget for renders. The default is three quarters of the machine's or the cgroup's."`
	RequireGPU bool        `name:"require-gpu" help:"Exit unless every chosen GPU can be drawn on."`

	// ModelCache is in bytes. With zero, every job fetches its model.
	ModelCache domain.Size `default:"1GiB" placeholder:"SIZE" help:"Disk space for recently used models (${default}). 0 keeps none."`

	// JobTimeout must be above zero. With a DrainTimeout of zero, running jobs are handed back at once.
	JobTimeout   time.Duration `default:"10m" help:"Time limit for one render."`
	DrainTimeout time.Duration `default:"30s" help:"How long running jobs may go on after SIGTERM. The rest then run elsewhere."`
}

// check returns the renderer that is asked for, on no device yet.
func (c *Config) check() (spec render.Spec, err error) {
	if err := domain.CheckName(c.Cluster); err != nil {
		return spec, fmt.Errorf("--cluster %w", err)
	}
	if c.JobTimeout <= 0 {
		return spec, errors.New("--job-timeout must be above zero")
	}
	spec.Renderer = c.Renderer
	switch {
	case c.Renderer == domain.RendererExec || c.Renderer == auto && c.Exec != "":
		spec.Renderer = domain.RendererExec
		spec.Command, err = exec.Parse(c.Exec)
	case c.Exec != "":
		err = fmt.Errorf("--exec does not go with --renderer %s", c.Renderer)
	case c.Renderer == auto:
		spec.Renderer = domain.RendererGL
	}
	return spec, err
}
