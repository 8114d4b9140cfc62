package meshcost

import (
	"slices"
	"time"

	"github.com/rendergate/rendergate/internal/domain"
)

const (
	// window is how many recent jobs are fitted. It is also how long an old
	// peak keeps the bound up, so costs fall slowly and rise at once.
	window = 128
	// slowStart is how many measured jobs an unknown renderer runs one at a
	// time. After that the fit's own doubt keeps its reservations large.
	slowStart = 6
	// blindStart ends the slow start of a renderer whose memory never shows.
	blindStart = 16
	// refitEvery spaces the fits, of a millisecond each, while nothing surprises.
	refitEvery = 8
	// Beside a job shorter than quickJob even that is dear, so such a job counts as quickShare of one.
	quickJob, quickShare = 100 * time.Millisecond, 0.125
	// memoryPad and timePad are about the noise in a measurement of a tiny job.
	memoryPad = float64(64 * domain.MiB)
	timePad   = float64(20 * time.Millisecond)
)

// Sample is one measured job.
type Sample struct {
	Features Features     `json:"features"`
	Prior    domain.Cost  `json:"prior"`
	Usage    domain.Usage `json:"usage"`
}

// Estimate is a job's price on one class of device.
type Estimate struct {
	// Cost is what to reserve, where the device has that much.
	Cost domain.Cost
	// Need is the least VRAM worth starting with. Least is what the job is sure to take.
	Need, Least domain.Bytes
	// LeastRAM is the host memory that the job is sure to take.
	LeastRAM domain.Bytes
	// Duration is how long the job takes with the device to itself.
	Duration time.Duration
	// Alone asks for the device to itself, because too little is known.
	Alone bool
}

// Pricer estimates the costs of one class. It is not safe for concurrent use.
type Pricer struct {
	class   Class
	samples []Sample
	// peaks remembers single jobs, so that one that the fit treats as odd still
	// gets what it took.
	peaks                  map[Features]domain.Bytes
	vram, ram, work, alone regression
	precedents             []precedent
	// unfitted counts the jobs since the last fit.
	unfitted float64
}

// NewPricer returns a pricer that has learned from samples, which may be none.
func NewPricer(class Class, samples []Sample) *Pricer {
	p := &Pricer{class: class, samples: samples}
	p.refit()
	return p
}

// Samples returns what is needed to make this pricer again.
func (p *Pricer) Samples() []Sample { return slices.Clone(p.samples) }

// Len returns how many jobs it has learned from, up to its window.
func (p *Pricer) Len() int { return len(p.samples) }

// Duration returns a job's Estimate.Duration, at less cost than Price.
func (p *Pricer) Duration(profile *domain.Profile, views ...domain.Picture) time.Duration {
	f := Describe(profile, views...)
	_, duration := p.times(&f, Prior(p.class, profile, views...).Work)
	return duration
}

// times returns a job's work, and its duration with the device to itself.
func (p *Pricer) times(f *Features, priorWork domain.Work) (domain.Work, time.Duration) {
	prior, similar := float64(priorWork), nearest(p.precedents, f)
	work := nearPrecedents(p.work.expect(f, prior), prior, similar, func(p *precedent) float64 { return p.work })
	solo := nearPrecedents(p.alone.expect(f, prior), prior, similar, func(p *precedent) float64 { return p.solo })
	return domain.Work(work), time.Duration(solo)
}

// Price estimates one job.
func (p *Pricer) Price(profile *domain.Profile, views ...domain.Picture) Estimate {
	prior, f := Prior(p.class, profile, views...), Describe(profile, views...)
	least := prior.VRAM
	if !p.class.Counted() { // that it copies what is shared is only a guess, and must refuse nothing
		shared := *profile
		shared.Geometry.Unshared = 0
		shared.Textures.Unshared = 0
		least = Prior(p.class, &shared, views...).VRAM
	}
	e := Estimate{Cost: prior, Need: prior.VRAM, Least: least}
	e.Cost.Work, e.Duration = p.times(&f, prior.Work)

	if p.vram.points >= slowStart {
		e.Least, e.Need, e.Cost.VRAM = p.vram.bounds(&f, float64(prior.VRAM), float64(least))
	} else {
		e.Alone = !p.class.Counted() && len(p.samples) < blindStart
		e.Cost.VRAM = prior.VRAM.Times(max(p.vram.scale, 1))
	}
	if p.ram.points >= slowStart {
		_, need, want := p.ram.bounds(&f, float64(prior.RAM), 0)
		e.Cost.RAM = min(want, 2*max(need, prior.RAM))
	}
	if p.class.Counted() {
		// A sampled peak can miss a short job, but the count cannot.
		e.Least = prior.VRAM
		e.LeastRAM = prior.RAM
		e.Need = max(e.Need, prior.VRAM)
		e.Cost.VRAM = min(max(e.Cost.VRAM, e.Need), e.Need.Times(1.25))
		e.Cost.RAM = max(e.Cost.RAM, prior.RAM)
	}
	e.Need = max(e.Need, e.Least, p.peaks[f])
	e.Cost.VRAM = max(e.Cost.VRAM, e.Need, p.peaks[f].Times(1.01))
	return e
}

// Learn takes a finished job, and reports whether prices changed.
func (p *Pricer) Learn(profile *domain.Profile, usage domain.Usage, views ...domain.Picture) bool {
	surprise := usage.VRAM > p.Price(profile, views...).Cost.VRAM
	if len(p.samples) >= window {
		p.samples = slices.Delete(p.samples, p.spare(), p.spare()+1)
	}
	p.samples = append(p.samples, Sample{Describe(profile, views...), Prior(p.class, profile, views...), usage})
	return p.refitIfDue(usage.Wall, surprise)
}

// LearnPeak takes the memory of a job that Learn was given without it, and reports whether prices changed.
func (p *Pricer) LearnPeak(profile *domain.Profile, peak domain.Bytes, views ...domain.Picture) bool {
	f := Describe(profile, views...)
	for i, s := range slices.Backward(p.samples) {
		if s.Features == f && s.Usage.VRAM == 0 {
			p.samples[i].Usage.VRAM = peak
			return p.refitIfDue(s.Usage.Wall, peak > p.Price(profile, views...).Cost.VRAM)
		}
	}
	return false
}

func (p *Pricer) refitIfDue(took time.Duration, surprise bool) bool {
	if took > 0 && took < quickJob {
		p.unfitted += quickShare
	} else {
		p.unfitted++
	}
	due := surprise || len(p.samples) < window/2 || p.unfitted >= refitEvery
	if due {
		p.refit()
	}
	return due
}

// spare picks the sample to forget: the oldest, unless memory readings are rare
// (as in a container) and it has one.
func (p *Pricer) spare() int {
	if p.vram.points > window/2 {
		return 0
	}
	return max(slices.IndexFunc(p.samples, func(s Sample) bool { return s.Usage.VRAM == 0 }), 0)
}

func (p *Pricer) refit() {
	var vram, ram, work, alone []point
	p.peaks = map[Features]domain.Bytes{}
	p.unfitted = 0
	p.precedents = p.precedents[:0]
	for i := range p.samples {
		s := &p.samples[i]
		if s.Usage.VRAM > 0 {
			vram = append(vram, point{termsOf(&s.Features, float64(s.Prior.VRAM)), float64(s.Usage.VRAM)})
			p.peaks[s.Features] = max(p.peaks[s.Features], s.Usage.VRAM)
		}
		if s.Usage.RAM > 0 {
			ram = append(ram, point{termsOf(&s.Features, float64(s.Prior.RAM)), float64(s.Usage.RAM)})
		}
		x := termsOf(&s.Features, float64(s.Prior.Work))
		work = append(work, point{x, float64(s.Usage.Work)})
		alone = append(alone, point{x, float64(s.Usage.Solo)})
		p.precedents = append(p.precedents, precedent{
			shape: shapeOf(&s.Features),
			prior: float64(s.Prior.Work),
			work:  float64(s.Usage.Work),
			solo:  float64(s.Usage.Solo),
		})
	}
	peakErrs := eitherWay
	if p.class.Kind == domain.GPU && !p.class.Counted() {
		peakErrs = onlyLow
	}
	p.vram = fit(vram, memoryPad, peakErrs)
	p.ram = fit(ram, memoryPad, eitherWay)
	p.work = fit(work, timePad, eitherWay)
	p.alone = fit(alone, timePad, eitherWay)
}
