package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const numbered = client.Type[int]("numbered")

// DeclareLists makes a source of web.CUSTOMER for [KeepLists], and returns the stream of its sink.
func DeclareLists(tb testing.TB, conn *nats.Conn, replicas int) jetstream.Stream {
	streams, err := jetstream.New(conn)
	must(tb, err)
	var done jetstream.Stream
	Eventually(tb, func(ctx context.Context) (err error) {
		config := jetstream.StreamConfig{Name: "DONE", Subjects: []string{"done.*"}, Replicas: replicas}
		done, err = streams.CreateStream(ctx, config)
		if err != nil {
			return err
		}
		_, err = client.NewAdmin(conn).Apply(ctx, messages.Apply{Catalog: messages.Catalog{
			Services: map[string]messages.Service{"lists": {}},
			Sinks:    []string{"done.*"},
			Sources: map[string]messages.Source{
				"web": {Stream: "WEB", Subjects: []string{"web.*"}, To: "lists", Type: string(numbered), GroupToken: 2},
			},
		}})
		return err
	})
	return done
}

// KeepLists is a worker that adds each number to its customer's list, and publishes it.
func KeepLists(ctx context.Context, conn *nats.Conn, options ...client.Option) error {
	w := worker.New[[]int]()
	worker.On(w, numbered, func(_ context.Context, turn *worker.Turn[[]int], number int) error {
		turn.State = append(turn.State, number)
		turn.Publish("done."+turn.Group(), client.Text("", strconv.Itoa(number)))
		return nil
	})
	return w.Serve(ctx, client.New(conn, "lists", options...), worker.LockFor(time.Second))
}

// keepListsByHand is [KeepLists] without the worker.
func keepListsByHand(ctx context.Context, lists *client.Client) error {
	second := messages.Duration(time.Second)
	for {
		deliveries, err := lists.Receive(ctx, messages.Receive{Wait: second, LockFor: second})
		if len(deliveries) > 0 {
			err = addToList(ctx, lists, deliveries[0])
		}
		// A kill ends every open transaction. Its messages come again.
		if err != nil && !errors.Is(err, messages.LockLost) {
			return err
		}
	}
}

func addToList(ctx context.Context, lists *client.Client, delivery messages.Delivery) error {
	var list []int
	number, err := numbered.Read(&delivery.Messages[0])
	if err := errors.Join(err, messages.Decode(delivery.State, &list)); err != nil {
		return err
	}
	_, err = lists.Consume(ctx, delivery, func(ops *client.Ops) {
		ops.SetState(append(list, number))
		ops.Publish("done."+delivery.Group, client.Text("", strconv.Itoa(number)))
	})
	return err
}

// Lists starts a publisher, whose numbers pass through a source, a worker and a sink.
func (l *Load) Lists(customers, replicas int) {
	conn, working := l.connect(), l.connect()
	done := DeclareLists(l.tb, conn, replicas)
	streams, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	must(l.tb, err)
	sent := 0
	l.start(&l.workers, func(ctx context.Context) error {
		if l.WithoutWorker {
			return keepListsByHand(ctx, client.New(working, "lists", l.Options...))
		}
		return KeepLists(ctx, working, l.Options...)
	})
	l.start(&l.producers, func(ctx context.Context) error {
		sent = l.publishRounds(ctx, customers, func(number int) error {
			subject := fmt.Sprint("web.", number%customers)
			body := fmt.Append(nil, number/customers)
			_, err := streams.Publish(ctx, subject, body, jetstream.WithMsgID(strconv.Itoa(number)))
			return err
		})
		return nil
	})
	l.drains = append(l.drains, func() { AwaitStored(l.tb, done, sent) })
	l.audits = append(l.audits, func(conn *nats.Conn) {
		CheckLists(l.tb, conn, done, customers, sent/customers)
		l.tb.Logf("audited %d messages from a source to a sink", sent)
	})
}

// publishRounds publishes whole rounds of messages until the load is closing, and returns how many messages.
// One that got no acknowledgement may be stored all the same, so it is repeated even if the load is closing.
func (l *Load) publishRounds(ctx context.Context, perRound int, publish func(number int) error) (sent int) {
	for ctx.Err() == nil {
		if publish(sent) == nil {
			sent++
			if sent%perRound == 0 && l.closing.Load() {
				break
			}
		}
		time.Sleep(l.pace)
	}
	return sent
}

// AwaitStored returns when a stream holds this many messages.
func AwaitStored(tb testing.TB, stream jetstream.Stream, count int) {
	tb.Helper()
	Eventually(tb, func(ctx context.Context) error {
		info, err := stream.Info(ctx)
		if err == nil && info.State.Msgs < uint64(count) {
			return fmt.Errorf("the sink has stored %d messages of %d", info.State.Msgs, count)
		}
		return err
	})
}

// CheckLists fails the test unless every list, and the sink, has each number once and in order.
func CheckLists(tb testing.TB, conn *nats.Conn, done jetstream.Stream, customers, perCustomer int) {
	checkPublished(tb, done, customers, perCustomer)
	lists := client.New(conn, "lists")
	want := make([]int, perCustomer)
	for i := range want {
		want[i] = i
	}
	for customer := range customers {
		deliveries, err := lists.Receive(patient(tb), messages.Receive{Group: strconv.Itoa(customer), Max: new(0)})
		must(tb, err)
		var got []int
		must(tb, messages.Decode(deliveries[0].State, &got))
		if !slices.Equal(got, want) {
			tb.Fatalf("customer %d has committed %v", customer, got)
		}
	}
}

func checkPublished(tb testing.TB, stream jetstream.Stream, customers, perCustomer int) {
	var stored jetstream.MessagesContext
	Eventually(tb, func(ctx context.Context) error {
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
		if err == nil {
			stored, err = consumer.Messages()
		}
		return err
	})
	defer stored.Stop()
	next := map[string]int{}
	for left := perCustomer * customers; left > 0; left-- {
		message, err := stored.Next(jetstream.NextMaxWait(Patience))
		must(tb, err)
		if want := next[message.Subject()]; string(message.Data()) != strconv.Itoa(want) {
			tb.Fatalf("%s has %s in place of %d", message.Subject(), message.Data(), want)
		}
		next[message.Subject()]++
	}
	if info, err := stream.Info(patient(tb)); err != nil || info.State.Msgs != uint64(perCustomer*customers) {
		tb.Errorf("the sink's stream is %+v: %v", info, err)
	}
}
