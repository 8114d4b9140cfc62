package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rendergate/rendergate/api"
	"github.com/rendergate/rendergate/internal/domain"
	"github.com/rendergate/rendergate/internal/engine"
	"github.com/rendergate/rendergate/internal/queue"
	"github.com/rendergate/rendergate/internal/scheduler/history"
	"github.com/rendergate/rendergate/internal/scheduler/monitor"
	"github.com/rendergate/rendergate/internal/scheduler/settings"
	"github.com/rendergate/rendergate/internal/scheduler/traffic"
	"github.com/rendergate/rendergate/internal/scheduler/webhook"
)

// saveEvery is how much of a day's peaks a crash can lose.
const saveEvery = 5 * time.Second

// chronicler carries the traffic's figures to where they are kept: the other
// replicas, the recent samples and the history.
type chronicler struct {
	id       string
	nc       *nats.Conn
	driver   *driver
	lease    *lease
	settings *settings.Settings
	requests *monitor.Requests
	recent   *monitor.Recent
	advisor  *history.Advisor
	courier  *webhook.Courier
	upgrade  *upgrade
	log      *slog.Logger
}

// sendPulses tells the other replicas of our traffic, and takes the samples, until ctx ends.
func (c *chronicler) sendPulses(ctx context.Context) {
	pulses := 0
	every(ctx, monitor.PulseEvery, func() {
		p := c.requests.Pulse(time.Now(), c.id)
		p.Format = queue.Format
		c.recent.Hear(p)
		_ = queue.Send(c.nc, queue.Pulses, p) // the others' rates then read low
		c.notePeaks()
		pulses++
		if pulses%monitor.PulsesInSample == 0 {
			c.recent.Sample(time.Now(), c.driver.overview.Load().Clusters)
		}
	})
}

func (c *chronicler) hearPulse(p *traffic.Pulse) {
	if p.From != c.id {
		c.upgrade.hear(p)
		c.recent.Hear(p)
	}
}

// notePeaks takes the last second's. A tenant's or a tier's is its highest in any one cluster, as its limit is.
func (c *chronicler) notePeaks() {
	var running map[domain.Scope]int
	c.driver.ask(func(e *engine.Engine, _ time.Time) { running = e.TakePeaks() })
	now, peaks := time.Now(), traffic.Peaks{}
	for scope, jobs := range running {
		if scope.Kind == api.ScopeTenant {
			scope.Name = c.requests.Series(scope.Name)
		}
		peaks.Raise(traffic.Peaks{scope.String(): {Admitted: jobs}})
	}
	for scope, jobs := range c.recent.Demand() {
		if c.settings.Controls().Slots(now, scope.Cluster) == 0 { // a ramp test is not demand
			peaks.Raise(traffic.Peaks{scope.String(): {Demand: jobs}})
		}
	}
	c.advisor.History.Note(now, peaks)
}

// keepHistory stores the peaks, and has the lease holder announce each day's advice, until ctx ends.
func (c *chronicler) keepHistory(ctx context.Context) {
	every(ctx, saveEvery, func() {
		err := c.savePeaks(ctx)
		if err == nil && c.lease.ours() {
			err = c.advisor.Announce(ctx, c.sendAdvice)
		}
		if err != nil && ctx.Err() == nil && c.nc.IsConnected() {
			c.log.Warn("cannot keep the history", "error", err)
		}
	})
	_ = c.savePeaks(ctx) // at worst the last few seconds are lost
}

// savePeaks goes on for a moment even if ctx has ended.
func (c *chronicler) savePeaks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	c.notePeaks()
	return c.advisor.History.Save(ctx)
}

func (c *chronicler) sendAdvice(ctx context.Context, list *api.AdviceList) error {
	return errors.Join(c.courier.PostAdvice(ctx, list), queue.Send(c.nc, queue.Advice, list))
}
