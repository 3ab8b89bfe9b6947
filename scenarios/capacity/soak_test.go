package capacity

import (
	"context"
	"flag"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var soak = flag.Duration("soak", 0, "how long to soak the broker; 20m shows it level")

func TestMain(m *testing.M) { process.Main(m) }

const mebibyte = 1 << 20

// TestSoak runs 1,000 turns a second. Each dialog takes two: the request, which is answered and
// leaves a key to expire, and the answer with the end.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	const dialogsPerTick, tick, samples = 10, 20 * time.Millisecond, 40
	server := process.Serve(t, "--history-size", "64MiB")
	server.Apply(`{"services":{"shop":{},"orders":{}},"state":{"min_ttl":"1s"}}`)
	shop := client.New(server.Connect(), "shop")
	orders := client.New(server.Connect(), "orders")
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	var turns atomic.Int64
	serve := func(c *client.Client, handle func(*worker.Tx, *messages.Message)) {
		err := worker.Serve(ctx, c, worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
			for message := range tx.Messages() {
				handle(tx, message)
			}
			turns.Add(1)
			return nil
		}), worker.MaxReaders(64), worker.MaxMessages(2))
		if err != nil {
			t.Error(err)
		}
	}
	running.Go(func() {
		serve(orders, func(tx *worker.Tx, message *messages.Message) {
			tx.Add(setKey(message.Dialog, 30*time.Second))
			tx.On(message.Handle).Send(body).End()
		})
	})
	running.Go(func() {
		serve(shop, func(tx *worker.Tx, message *messages.Message) {
			if message.Type == messages.TypeEnd {
				tx.On(message.Handle).End()
			}
		})
	})
	running.Go(func() {
		for ticks := time.Tick(tick); ctx.Err() == nil; <-ticks {
			running.Go(func() {
				_, err := shop.Do(ctx, func(ops *client.Ops) {
					for range dialogsPerTick {
						ops.Begin("orders", client.Lifetime(time.Hour)).Send(body)
					}
				})
				if err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			})
		}
	})

	var memory, disk []float64
	interval := *soak / samples
	for ticks := time.Tick(interval); len(memory) < samples; {
		<-ticks
		now := server.Metrics()
		memory = append(memory, now["process_resident_memory_bytes"]/mebibyte)
		disk = append(disk, float64(folderBytes(server.DataDir()))/mebibyte)
		elapsed := time.Duration(len(memory)) * interval
		rate := float64(turns.Swap(0)) / interval.Seconds()
		t.Logf("%6s: %4.0f turns/s, RSS %4.0f MiB, disk %4.0f MiB, "+
			"reckoned %3.0f MiB, %5.0f keys, %5.0f ids, %4.0f waiting",
			elapsed, rate, memory[len(memory)-1], disk[len(disk)-1], now["parley_memory_bytes"]/mebibyte,
			now["parley_keys"], now["parley_remembered_ids"], now[`parley_service_depth{service="orders"}`])
	}
	for name, series := range map[string][]float64{"RSS": memory, "disk": disk} {
		// The first quarter is for filling the history.
		early := slices.Max(series[samples/4 : samples/2])
		late := slices.Max(series[samples*3/4:])
		t.Logf("%s peaked at %.0f MiB in the second quarter, and %.0f MiB in the last", name, early, late)
		if late > early*1.2 {
			t.Errorf("%s grew by over a fifth", name)
		}
	}
}

func folderBytes(folder string) (total int64) {
	// Files go while they are being counted.
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

var body = client.Bytes("default", slices.Repeat([]byte("x"), 256))

func setKey(key string, ttl time.Duration) messages.Op {
	return messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
		Command: messages.AddOrUpdate,
		Key:     key,
		Value:   messages.JSON(`{"paid":true,"order":` + strconv.Quote(key) + `}`),
		TTL:     messages.Duration(ttl),
	}}
}
