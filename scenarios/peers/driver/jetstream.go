package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func bucket() (jetstream.JetStream, jetstream.KeyValue) {
	js := must(jetstream.New(must(nats.Connect(*address))))
	_ = js.DeleteKeyValue(ctx, "kv") // absent on the first run
	return js, must(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "kv", TTL: time.Hour}))
}

// jetstreamTurns has no group lock and no atomicity: the best that a plain consumer with a bucket offers.
func jetstreamTurns() {
	js, kv := bucket()
	_ = js.DeleteStream(ctx, "q") // absent on the first run
	config := jetstream.StreamConfig{Name: "q", Subjects: []string{"q.*"}, Retention: jetstream.WorkQueuePolicy}
	q := must(js.CreateStream(ctx, config))
	for i := range *dialogs {
		must(js.Publish(ctx, "q."+strconv.Itoa(2*i), newBody()))
	}
	work := make(chan jetstream.Msg, *callers)
	consumer := must(q.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "w"}))
	must(consumer.Consume(func(m jetstream.Msg) { work <- m }))
	each(func(int) int {
		m := <-work
		group, state, revision := m.Subject()[2:], 0, uint64(0)
		if e, err := kv.Get(ctx, group); !errors.Is(err, jetstream.ErrKeyNotFound) {
			check(err)
			state, revision = must(strconv.Atoi(string(e.Value()))), e.Revision()
		}
		must(kv.Update(ctx, group, []byte(strconv.Itoa(state+1)), revision))
		must(js.Publish(ctx, "q."+strconv.Itoa(must(strconv.Atoi(group))^1), m.Data()))
		check(m.Ack())
		return 1
	})
}

func jetstreamState() {
	_, kv := bucket()
	eachWrites(func(key string, value []byte) { must(kv.Put(ctx, key, value)) })
}
