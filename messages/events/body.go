package events

import "github.com/parley/parley/messages"

// StoredBody splits a body into its form and its bytes.
func StoredBody(body *messages.Body) (BodyForm, []byte) {
	switch {
	case body.JSON != nil:
		return BodyForm_BODY_JSON, body.JSON
	case body.Text != nil:
		return BodyForm_BODY_TEXT, []byte(*body.Text)
	case body.Binary != nil:
		return BodyForm_BODY_BINARY, body.Binary
	default:
		return BodyForm_BODY_NONE, nil
	}
}

// Body is the inverse of [StoredBody].
func (form BodyForm) Body(content []byte) messages.Body {
	switch form {
	case BodyForm_BODY_JSON:
		return messages.Body{JSON: content}
	case BodyForm_BODY_TEXT:
		return messages.Body{Text: new(string(content))}
	case BodyForm_BODY_BINARY:
		if content == nil {
			content = []byte{}
		}
		return messages.Body{Binary: content}
	default:
		return messages.Body{}
	}
}

// WireSize returns the most bytes that a body of this form takes as JSON.
func (form BodyForm) WireSize(content []byte) int {
	switch form {
	case BodyForm_BODY_TEXT:
		return messages.QuotedSize(content)
	case BodyForm_BODY_BINARY:
		return len(content)*4/3 + len(`"===="`)
	default:
		return len(content)
	}
}

// Body returns the content that one of the entry's events refers to. Index 0 stands for none.
func (e *Entry) Body(index uint32) []byte {
	if index == 0 {
		return nil
	}
	return e.Bodies[index-1]
}
