package embedded

import "net"

// maxOverflowBytes bounds an overflow, since every request that comes later waits behind it.
const maxOverflowBytes = 512 << 20

// Spool is a queue on disk.
type Spool interface {
	// Add copies a record, given in parts, to the end. After an error, the spool is as it was.
	Add(head, body []byte) error
	// Take removes the oldest records.
	Take() (records [][]byte, lost int, err error)
	// Discard empties it. It may be called at any time.
	Discard()
}

// overflow is the bytes that a paced connection has taken from the server, and nats.go has yet to
// read. They are, in this order, in front, in the spool, and in back.
type overflow struct {
	spool Spool
	front net.Buffers
	// back is the latest. Up to half of its room it stays in memory, which takes a burst faster than
	// the disk. The other half is for when the spool has no room.
	back net.Buffers

	bytes, spooledBytes, backBytes int
	maxBackBytes                   int
}

func (o *overflow) isFull() bool {
	return o.bytes >= maxOverflowBytes || o.backBytes >= o.maxBackBytes
}

func (o *overflow) add(chunk []byte) {
	o.back = append(o.back, chunk)
	o.bytes += len(chunk)
	o.backBytes += len(chunk)
	for o.backBytes > o.maxBackBytes/2 && o.spool.Add(nil, o.back[0]) == nil {
		o.spooledBytes += len(o.takeFromBack())
	}
}

func (o *overflow) takeFromBack() []byte {
	chunk := o.back[0]
	o.back[0] = nil
	o.back = o.back[1:]
	o.backBytes -= len(chunk)
	return chunk
}

// read needs an overflow that is not empty. After an error the stream has a gap, so the connection must end.
func (o *overflow) read(into []byte) (int, error) {
	if len(o.front) == 0 {
		if err := o.refill(); err != nil {
			return 0, err
		}
	}
	count, _ := o.front.Read(into) // Its only error is its end.
	o.bytes -= count
	return count, nil
}

func (o *overflow) refill() error {
	if o.spooledBytes == 0 {
		o.front = net.Buffers{o.takeFromBack()}
		return nil
	}
	chunks, _, err := o.spool.Take()
	if err != nil {
		return err
	}
	if len(chunks) == 0 {
		return net.ErrClosed // Closing has discarded them.
	}
	for _, chunk := range chunks {
		o.spooledBytes -= len(chunk)
	}
	o.front = chunks
	return nil
}
