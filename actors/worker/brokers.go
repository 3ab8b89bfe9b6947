package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages/client"
)

// locateInterval is the time between two looks at where the catalog puts the service.
const locateInterval = time.Second

// errMoved ends the loops of a service whose brokers have changed.
var errMoved = errors.New("the service's brokers have changed")

// strategy is how a worker takes work from all its loops. Their stopping ends if it fails.
type strategy func(all *loops) error

// run follows a strategy at each broker of the client's service, and then stops gracefully.
func run(ctx context.Context, c *client.Client, handler Handler, options []Option, follow strategy) (int, error) {
	settings, err := newSettings(options)
	if err != nil {
		return 0, err
	}
	settings.logger = settings.logger.With("service", c.Name())
	defer logOutages(ctx, c, settings.logger)()
	deliveries := 0
	for {
		brokers, err := c.Brokers(ctx)
		if err != nil {
			// The first receive meets the same failure, and tells of it.
			brokers = []string{c.Broker()}
		}
		placed, move := context.WithCancelCause(ctx)
		stopWatching := background.Spawn(placed, func(ctx context.Context) {
			awaitMove(ctx, c, brokers)
			move(errMoved)
		})
		all := newLoops(placed, c, brokers, handler, settings)
		err = follow(all)
		hasMoved := errors.Is(context.Cause(placed), errMoved) && ctx.Err() == nil
		stopWatching()
		deliveries += all.stop()
		if !hasMoved {
			return deliveries, err
		}
		settings.logger.Info("the catalog has put the service on other brokers; following it")
	}
}

// awaitMove returns when a service is no longer on these brokers, or the context ends.
func awaitMove(ctx context.Context, c *client.Client, brokers []string) {
	for ctx.Err() == nil {
		background.Pause(ctx, locateInterval)
		now, err := c.Brokers(ctx)
		if err == nil && !slices.Equal(now, brokers) {
			return
		}
	}
}

// loops are one for each broker of a service.
type loops struct {
	each []*loop
	// stopTaking ends the stopping of all.
	stopTaking context.CancelFunc
	cleanups   []func()
}

func newLoops(ctx context.Context, c *client.Client, brokers []string, handler Handler, settings settings) *loops {
	stopping, stopTaking := context.WithCancel(ctx)
	all := &loops{stopTaking: stopTaking}
	for _, broker := range brokers {
		own := settings
		through := c
		if len(brokers) > 1 || broker != c.Broker() {
			own.logger = settings.logger.With("broker", broker)
			through = c.At(broker)
		}
		if broker != c.Broker() {
			all.cleanups = append(all.cleanups, logOutages(stopping, through, own.logger))
		}
		all.each = append(all.each, newLoop(stopping, through, c.At(broker).Child(), handler, own))
	}
	if len(brokers) > 1 {
		all.cleanups = append(all.cleanups, shareReaders(stopping, all.each))
	}
	return all
}

// together runs a function on each loop at once. If one fails, the others stop.
func (all *loops) together(do func(*loop) error) error {
	failures := make([]error, len(all.each))
	var running sync.WaitGroup
	for i, l := range all.each {
		running.Go(func() {
			failures[i] = do(l)
			if failures[i] != nil {
				all.stopTaking()
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

// drain goes on until a round finds nothing, since a turn at one broker may make work at another.
func (all *loops) drain() error {
	for {
		before := all.deliveries()
		err := all.together((*loop).drain)
		if err != nil || len(all.each) == 1 || all.deliveries() == before {
			return err
		}
	}
}

func (all *loops) deliveries() int {
	count := 0
	for _, l := range all.each {
		count += int(l.deliveries.Load())
	}
	return count
}

// stop waits for the running turns, and returns how many deliveries were taken.
func (all *loops) stop() int {
	all.stopTaking()
	var stopping sync.WaitGroup
	for _, l := range all.each {
		stopping.Go(l.stop)
	}
	stopping.Wait()
	for _, cleanup := range all.cleanups {
		cleanup()
	}
	return all.deliveries()
}
