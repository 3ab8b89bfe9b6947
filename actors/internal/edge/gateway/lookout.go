package gateway

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

// LookoutConfig holds the parts of a lookout.
type LookoutConfig struct {
	Conn   *nats.Conn
	Broker string
	// Dir is the spool's folder, which the lookout makes.
	Dir string
	// Shared tells that other processes may lead.
	Shared bool
}

// Lookout counts the posts without a reply subject that no leader takes. While its process does not lead, it
// subscribes to posts too, and resets its count whenever the leader publishes its progress. If this process is the
// next to lead, it reports the count as lost. No other process does, so nothing is counted twice.
type Lookout struct {
	LookoutConfig

	mutex         sync.Mutex
	subscriptions []*nats.Subscription
	stopHearing   func()
	vacancy
	// savedCount is the count in the file.
	savedCount int64
}

// NewLookout starts to listen. It knows what was in the spool when the last process here ended.
func NewLookout(config LookoutConfig) (*Lookout, error) {
	l := &Lookout{LookoutConfig: config}
	if saved, err := os.ReadFile(l.countPath()); err == nil {
		_ = messages.Decode(saved, &l.leader) // A file that a crash has cut short counts as zero.
	}
	l.savedCount = l.leader.Waiting
	if err := spool.Prepare(l.Dir); err != nil {
		return nil, err
	}
	return l, l.Listen()
}

func (l *Lookout) countPath() string { return filepath.Join(l.Dir, "count.json") }

func (l *Lookout) progressSubject() string {
	return messages.Subjects(l.Broker).Prefix() + progressArea
}

// Listen subscribes, unless the lookout listens already. It stops when a gateway opens.
func (l *Lookout) Listen() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.subscriptions != nil {
		return nil
	}
	// One channel keeps posts and progress in the order of their arrival.
	const buffered = 1 << 16
	heard := make(chan *nats.Msg, buffered)
	l.stopHearing = background.Spawn(context.Background(), func(ctx context.Context) {
		for ctx.Err() == nil || len(heard) > 0 {
			select {
			case message := <-heard:
				l.handleMessage(message)
			case <-ctx.Done():
			}
		}
	})
	for _, subject := range []string{messages.Subjects(l.Broker).Post(">"), l.progressSubject()} {
		subscription, err := l.Conn.ChanSubscribe(subject, heard)
		if err != nil {
			return fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		l.subscriptions = append(l.subscriptions, subscription)
	}
	return nil
}

func (l *Lookout) handleMessage(message *nats.Msg) {
	if message.Reply != "" {
		l.answerNoResponders(message.Reply)
		return
	}
	var reported progress
	isProgress := message.Subject == l.progressSubject() && messages.Decode(message.Data, &reported) == nil
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch {
	case !isProgress:
		l.leaderless++
	case reported.Epoch >= l.leader.Epoch:
		l.vacancy = vacancy{leader: reported, heardAll: true}
	}
}

// answerNoResponders gives a post the "no responders" that NATS would send if the lookout did not listen. That answer
// promises that nobody took the post, so it is not given where another process may lead.
func (l *Lookout) answerNoResponders(replyTo string) {
	// The catalog has not been loaded, so any subject but an inbox may be a source's or a sink's.
	isInbox := strings.HasPrefix(replyTo, strings.TrimSuffix(nats.InboxPrefix, ".")) && isSafeSubject(replyTo)
	if l.Shared || !isInbox {
		return
	}
	// nats.go reads the first header as a status. A client that does not sees a refusal in the others.
	answer := &nats.Msg{Subject: replyTo, Header: nats.Header{
		statusHeader:             {noResponders},
		messages.HeaderError:     {"the broker is starting; send this post again"},
		messages.HeaderErrorCode: {strconv.Itoa(messages.Busy.Status())},
	}}
	_ = l.Conn.PublishMsg(answer) // If this fails, the sender times out.
}

// SeeLeader records that another process leads. A leader that has published no progress, such as an older release,
// is assumed to have received all posts so far.
func (l *Lookout) SeeLeader(epoch uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if epoch > l.leader.Epoch {
		l.vacancy = vacancy{leader: progress{Epoch: l.leader.Epoch}}
		l.saveCount(progress{})
	}
}

// handOver ends the listening just before a gateway subscribes, so that no post reaches both, and
// returns what the gateway has to report.
func (l *Lookout) handOver(subscribe func()) vacancy {
	l.stopThen(subscribe)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	left := l.vacancy
	l.vacancy = vacancy{}
	return left
}

// remember holds this process's progress as a leader, in case it is also the next to lead. While posts are in the spool
// it saves the progress to disk, so that the next start can count them after a crash.
func (l *Lookout) remember(own progress, spooling bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.vacancy = vacancy{leader: own}
	if spooling {
		l.saveCount(own)
	} else {
		l.saveCount(progress{})
	}
}

// publish sends this process's progress to its standbys.
func (l *Lookout) publish(own progress) {
	if l.Shared {
		data, _ := messages.Encode(own)               // Numbers always encode.
		_ = l.Conn.Publish(l.progressSubject(), data) // The next makes up for it.
	}
}

// saveCount writes the count of waiting posts to disk. It never writes a body.
func (l *Lookout) saveCount(latest progress) {
	if latest.Waiting == l.savedCount {
		return
	}
	l.savedCount = latest.Waiting
	data, _ := messages.Encode(latest) // Numbers always encode.
	// On a full disk this fails, which costs only the count after a crash.
	if os.WriteFile(l.countPath()+".new", data, 0o600) == nil {
		_ = os.Rename(l.countPath()+".new", l.countPath())
	}
}

// Stop ends the listening, once all that NATS has sent is counted.
func (l *Lookout) Stop() { l.stopThen(func() {}) }

// stopThen unsubscribes, and calls next without waiting for NATS to confirm that.
func (l *Lookout) stopThen(next func()) {
	l.mutex.Lock()
	subscriptions := l.subscriptions
	stopHearing := l.stopHearing
	l.subscriptions = nil
	l.stopHearing = nil
	l.mutex.Unlock()
	// These fail only if the connection is gone, which has the same effect.
	for _, subscription := range subscriptions {
		_ = subscription.Drain()
	}
	next()
	if stopHearing == nil {
		return
	}
	if l.Conn.IsConnected() {
		_ = l.Conn.FlushTimeout(time.Second)
	}
	stopHearing()
}
