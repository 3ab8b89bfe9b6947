package gateway

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

// bounceSubjects makes the reply subjects that deliveries carry. If nobody is there to take a
// delivery, NATS says so on that subject at once, and its groups need not wait for their locks to
// lapse. The subject holds the delivery's tokens enciphered, so no caller can name another's.
type bounceSubjects struct {
	prefix string
	cipher cipher.Block
}

func newBounceSubjects(conn *nats.Conn) bounceSubjects {
	var key [16]byte
	_, _ = rand.Read(key[:])          // It never fails.
	block, _ := aes.NewCipher(key[:]) // Nor does this, with a key of this size.
	// Callers see this prefix, and from one inbox of a process its others can be guessed.
	inbox := conn.NewInbox()
	return bounceSubjects{prefix: inbox[:strings.LastIndex(inbox, ".")+1] + rand.Text() + ".", cipher: block}
}

func (s bounceSubjects) wildcard() string { return s.prefix + "*" }

func (s bounceSubjects) subject(tokens broker.Tokens) string {
	block := make([]byte, 0, aes.BlockSize)
	block = binary.BigEndian.AppendUint64(block, tokens.After)
	block = binary.BigEndian.AppendUint64(block, tokens.Last)
	s.cipher.Encrypt(block, block)
	return s.prefix + hex.EncodeToString(block)
}

// tokens rejects a made-up subject, which deciphers to a range of tokens far wider than any reply has.
func (s bounceSubjects) tokens(subject string) (broker.Tokens, bool) {
	block, err := hex.DecodeString(strings.TrimPrefix(subject, s.prefix))
	if err != nil || len(block) != aes.BlockSize {
		return broker.Tokens{}, false
	}
	s.cipher.Decrypt(block, block)
	tokens := broker.Tokens{After: binary.BigEndian.Uint64(block), Last: binary.BigEndian.Uint64(block[8:])}
	return tokens, tokens.After < tokens.Last && tokens.Last-tokens.After <= messages.MaxTransactions
}

// NATS tells by this status that nobody has taken a request.
const statusHeader, noResponders = "Status", "503"

func (g *Gateway) handleBounce(message *nats.Msg) {
	if tokens, ours := g.bounces.tokens(message.Subject); ours && message.Header.Get(statusHeader) == noResponders {
		g.release(tokens)
	}
}

// release ends the transactions of a delivery that has reached nobody.
func (g *Gateway) release(tokens broker.Tokens) {
	if tokens.Last > tokens.After {
		// If the broker is too busy to take this, the locks lapse in their own time.
		g.engine.Submit(engine.Task{Run: func(b *broker.Broker) { b.Release(tokens) }})
	}
}
