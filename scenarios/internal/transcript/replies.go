package transcript

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// checkHeaders checks that a message has the error headers if it is a refusal, and only then.
func checkHeaders(message *nats.Msg) (refused bool, err error) {
	var reply messages.Refusal
	wantCode := ""
	refused = json.Unmarshal(message.Data, &reply) == nil && reply.Error != nil
	if refused {
		wantCode = strconv.Itoa(reply.Error.Code.Status())
	}
	hasError := message.Header.Get(messages.HeaderError) != ""
	if message.Header.Get(messages.HeaderErrorCode) != wantCode || hasError != refused {
		return refused, fmt.Errorf("headers %v do not go with %s", message.Header, message.Data)
	}
	return refused, nil
}

// layOut starts a line for each object in the lists of a long JSON payload. It drops nothing.
func layOut(payload []byte) string {
	const width = 120
	payload = shorten(payload)
	if len(payload) <= width || !json.Valid(payload) {
		return string(payload)
	}
	var text strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewReader(payload), jsontext.AllowInvalidUTF8(true))
	written := 0
	for {
		depth := decoder.StackDepth()
		within, _ := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			return text.String() + string(payload[written:])
		}
		if within == '[' && token.Kind() == '{' {
			brace := int(decoder.InputOffset()) - 1
			text.WriteString(string(payload[written:brace]) + "\n" + strings.Repeat(" ", depth))
			written = brace
		}
	}
}

var (
	repetition = regexp.MustCompile(`\{\{(.+?)\*([0-9]{1,7})\}\}`)
	rawBytes   = regexp.MustCompile(`\{\{0x(?:[0-9a-f]{2})+\}\}`)
)

// expand writes out each {{0xff}} and {{text*count}}.
func expand(text string) string {
	text = rawBytes.ReplaceAllStringFunc(text, func(match string) string {
		raw, _ := hex.DecodeString(strings.Trim(match, "{}")[len("0x"):])
		return string(raw)
	})
	return repetition.ReplaceAllStringFunc(text, func(match string) string {
		parts := repetition.FindStringSubmatch(match)
		count, _ := strconv.Atoi(parts[2])
		return strings.Repeat(parts[1], count)
	})
}

// shorten is the reverse of expand, for long runs of one byte.
func shorten(payload []byte) []byte {
	const longRun = 64
	var short []byte
	for len(payload) > 0 {
		run := 1
		for run < len(payload) && payload[run] == payload[0] {
			run++
		}
		if run >= longRun {
			short = fmt.Appendf(short, "{{%c*%d}}", payload[0], run)
		} else {
			short = append(short, payload[:run]...)
		}
		payload = payload[run:]
	}
	return short
}
