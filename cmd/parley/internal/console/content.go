package console

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/messages"
)

// Pages are asked for again and again, so they get only the start of what is long.
const (
	// briefBytes is for a row, or for what stays folded until the reader asks.
	briefBytes = 256
	// openBytes is for what a page shows unfolded.
	openBytes = 4 << 10
)

// form tells how a content's text is to be read.
type form string

const (
	formJSON    form = "json"
	formText    form = "text"
	formBase64  form = "base64"
	formHeaders form = "headers"
)

// content is a body, value, state or reason. Even JSON goes as text, since a browser that parsed it
// would reorder its keys.
type content struct {
	Form form   `json:"form"`
	Text string `json:"text"`
	// Size and Digest are set if Text is only the start. The same question, with the digest in the
	// parameter whole, is answered with the whole content.
	Size   int    `json:"size,omitzero"`
	Digest string `json:"digest,omitzero"`
	// Position is that of the entry which has it, if it is from history.
	Position uint64 `json:"position,omitzero"`
}

// wantedContent asks for the uncut content that has a digest.
type wantedContent struct {
	digest string
	found  *content
}

type wantedContentKey struct{}

// unfolding turns a question into one for a content that its answer has cut.
func unfolding(digest string, ask func(context.Context) (any, error)) func(context.Context) (any, error) {
	return func(ctx context.Context) (any, error) {
		wanted := &wantedContent{digest: digest}
		if _, err := ask(context.WithValue(ctx, wantedContentKey{}, wanted)); err != nil {
			return nil, err
		}
		if wanted.found == nil {
			return nil, messages.NotFound.Errorf("it has changed or gone since the page was made")
		}
		return wanted.found, nil
	}
}

// fold returns nil for nil.
func fold(ctx context.Context, kind form, text []byte, limit int) *content {
	if text == nil {
		return nil
	}
	if len(text) <= limit {
		return &content{Form: kind, Text: string(text)}
	}
	sum := sha256.Sum256(text)
	digest := hex.EncodeToString(sum[:12])
	if wanted, _ := ctx.Value(wantedContentKey{}).(*wantedContent); wanted != nil && wanted.digest == digest {
		wanted.found = &content{Form: kind, Text: string(text)}
	}
	return &content{Form: kind, Text: strings.ToValidUTF8(string(text[:limit]), ""), Size: len(text), Digest: digest}
}

// foldBody moves a body into a content, and leaves it empty.
func foldBody(ctx context.Context, body *messages.Body, limit int) *content {
	taken := *body
	*body = messages.Body{}
	switch {
	case taken.Text != nil:
		return fold(ctx, formText, append([]byte{}, *taken.Text...), limit)
	case taken.Binary != nil:
		return fold(ctx, formBase64, base64.StdEncoding.AppendEncode([]byte{}, taken.Binary), limit)
	default:
		return fold(ctx, formJSON, taken.JSON, limit)
	}
}

// foldHeaders moves headers into a content, a line for each, and leaves them empty.
func foldHeaders(ctx context.Context, headers *messages.Headers, limit int) *content {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(*headers)) {
		lines = append(lines, name+": "+(*headers)[name])
	}
	*headers = nil
	if lines == nil {
		return nil
	}
	return fold(ctx, formHeaders, []byte(strings.Join(lines, "\n")), limit)
}

// foldState returns nil for a group that has none.
func foldState(ctx context.Context, state messages.JSON, limit int) *content {
	if string(state) == "null" {
		return nil
	}
	return fold(ctx, formJSON, state, limit)
}

func present(parts ...*content) []*content {
	return slices.DeleteFunc(parts, func(part *content) bool { return part == nil })
}

// body is the reverse of [foldBody].
func (c *content) body() (messages.Body, error) {
	switch c.Form {
	case formJSON:
		if refusal := messages.CheckJSON([]byte(c.Text)); refusal != nil {
			return messages.Body{}, refusal
		}
		return messages.Body{JSON: messages.JSON(c.Text)}, nil
	case formText:
		return messages.Body{Text: &c.Text}, nil
	case formBase64:
		binary, err := base64.StdEncoding.DecodeString(c.Text)
		if err != nil {
			return messages.Body{}, messages.BadRequest.Errorf("the body is not base64: %v", err)
		}
		return messages.Body{Binary: binary}, nil
	default:
		return messages.Body{}, messages.UnknownChoice("form", c.Form, formJSON, formText, formBase64)
	}
}

// headline is the first line of a reason, for a row. A stack may follow it.
func headline(reason string) string {
	first, _ := messages.SplitReason(reason)
	return messages.Clip(first, 2*briefBytes)
}
