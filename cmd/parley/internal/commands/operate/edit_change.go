package operate

import (
	"bytes"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/goccy/go-json/jsontext"

	"github.com/parley/parley/messages"
)

// stateChange returns what is to take the place of a state, which is null for none.
type stateChange func(state messages.JSON) (messages.JSON, error)

func replaceWith(value messages.JSON) stateChange {
	return func(messages.JSON) (messages.JSON, error) { return value, nil }
}

// patchWith applies a merge patch as in RFC 7386.
func patchWith(patch messages.JSON) (stateChange, error) {
	if patch.Kind() != '{' {
		return nil, messages.BadRequest.Errorf("a patch is a JSON object; to replace the whole state, give --value")
	}
	if pointer, found := nullMemberInList(patch); found {
		const rule = "the patch has null at %s, in a list, where it would be dropped; leave it out, or give --value"
		return nil, messages.BadRequest.Errorf(rule, messages.Quote(string(pointer)))
	}
	return func(state messages.JSON) (messages.JSON, error) {
		patched, err := jsonpatch.MergePatch(state, patch)
		return plainSpelling(patched), err
	}, nil
}

// nullMemberInList finds the one thing that the library drops and the RFC keeps.
func nullMemberInList(patch messages.JSON) (jsontext.Pointer, bool) {
	decoder := messages.NewDecoder(patch)
	lists := 0
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return "", false
		}
		switch token.Kind() {
		case '[':
			lists++
		case ']':
			lists--
		case 'n':
			if parent, _ := decoder.StackIndex(decoder.StackDepth()); lists > 0 && parent == '{' {
				return decoder.StackPointer(), true
			}
		default:
		}
	}
}

// plainSpelling takes out spaces and needless escapes. Numbers keep every digit.
func plainSpelling(value messages.JSON) messages.JSON {
	formatted := value.Clone()
	if formatted.Format() != nil {
		// A lone surrogate has no spelling but its escape.
		return value
	}
	return formatted
}

func isSameState(a, b messages.JSON) bool { return bytes.Equal(plainSpelling(a), plainSpelling(b)) }
