package benchmarks

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// delayLine is a link with a fixed delay each way, and no limit on its bandwidth. It is down until it is opened.
type delayLine struct {
	b            *testing.B
	delay        time.Duration
	address, hub string
	// carried counts the bytes of both ways.
	carried atomic.Int64
}

func newDelayLine(b *testing.B, delay time.Duration) *delayLine {
	return &delayLine{b: b, delay: delay}
}

// to returns the address that leads to a hub.
func (d *delayLine) to(hub string) string {
	d.hub = hub
	d.address = freeLinks(d.b, 1)[0]
	return d.address
}

// openTo is to, for a line that is up from the start.
func (d *delayLine) openTo(hub string) string {
	address := d.to(hub)
	d.open()
	return address
}

func (d *delayLine) open() {
	listener, err := net.Listen("tcp", d.address)
	must(d.b, err)
	d.b.Cleanup(func() { must(d.b, listener.Close()) })
	go func() {
		for {
			leaf, err := listener.Accept()
			if err != nil {
				return
			}
			hub, err := net.Dial("tcp", d.hub)
			if err != nil {
				_ = leaf.Close() // The leaf node dials again.
				continue
			}
			go d.carry(leaf, hub)
			go d.carry(hub, leaf)
		}
	}()
}

func (d *delayLine) carry(from, to net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan chunk, 1<<16)
	go func() {
		defer close(underWay)
		buffer := make([]byte, mebibyte)
		for {
			count, err := from.Read(buffer)
			if err != nil {
				return
			}
			d.carried.Add(int64(count))
			underWay <- chunk{bytes.Clone(buffer[:count]), time.Now().Add(d.delay)}
		}
	}()
	for next := range underWay {
		time.Sleep(time.Until(next.due))
		// After a failure the reader of the other direction ends, and that closes this one's source.
		_, _ = to.Write(next.data)
	}
	_ = to.Close()
}
