// Package console serves the web console: the files of web/, and the JSON that they ask for.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

//go:embed web
var web embed.FS

// historyIdle is how long an unused history is kept. Its states take memory, and maybe disk.
const historyIdle = 2 * time.Minute

// Config says what a console shows.
type Config struct {
	Broker string
	// Admin reaches the running broker. Without it, the console shows the journal and changes nothing.
	Admin *client.Admin
	// Journal returns nil while there is none to read.
	Journal func() *persistence.Reader
	// Room bounds the past states.
	Room replay.Room
	// OnTrim, if set, is given what drops them, so that their files hold nothing that was erased.
	OnTrim func(forget func())
	// Hosts are the names by which browsers may reach it, beside localhost and its own address. See [HostName].
	Hosts []string
}

type console struct {
	Config
	charts charts
	slow   slowQuestions

	mutex sync.Mutex
	// kept is the history of reader, and forget drops it.
	kept   *replay.History
	reader *persistence.Reader
	forget *time.Timer
}

// New returns a console, which samples the broker for its charts until the context ends. It asks
// for no credentials.
func New(ctx context.Context, config Config) http.Handler {
	c := &console{Config: config, slow: slowQuestions{running: map[string]*slowQuestion{}}}
	c.forget = time.AfterFunc(historyIdle, c.dropHistory)
	context.AfterFunc(ctx, c.dropHistory)
	if c.OnTrim != nil {
		c.OnTrim(c.dropHistory)
	}
	if c.Admin != nil {
		go c.charts.watch(ctx, c.Admin)
	}
	files, _ := fs.Sub(web, "web") // It fails only for a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	c.route(mux)
	return guard(config.Hosts, mux)
}

func (c *console) history() (*replay.History, error) {
	reader := c.Journal()
	if reader == nil {
		return nil, messages.Busy.Errorf("this node has yet to reach its peers, so it cannot read history")
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.reader != reader {
		if c.kept != nil {
			go c.kept.Close()
		}
		c.kept = replay.NewIn(c.Room, reader, c.Broker)
		c.reader = reader
	}
	c.forget.Reset(historyIdle)
	return c.kept, nil
}

// dropHistory frees the past states. The history itself stays, as a question may be using it: with
// another beside it, the two would take twice the room.
func (c *console) dropHistory() {
	c.mutex.Lock()
	kept := c.kept
	c.mutex.Unlock()
	if kept != nil {
		kept.Close()
	}
}

// source is the running broker for the present, and else the state rebuilt from the journal.
type source interface {
	replay.Broker
	States(context.Context, messages.StatesQuery) (*messages.GroupStates, error)
	Schedules(context.Context, messages.SchedulesQuery) (*messages.Schedules, error)
}

func (c *console) source(ctx context.Context, at replay.At) (source, error) {
	if at.IsZero() && c.Admin != nil {
		return c.Admin, nil
	}
	history, err := c.history()
	if err != nil {
		return nil, err
	}
	return history.At(ctx, at)
}
