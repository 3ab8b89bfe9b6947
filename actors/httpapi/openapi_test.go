package httpapi

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
)

func TestTheDocumentHasEveryReadVerbAndCode(t *testing.T) {
	t.Parallel()
	for verb := range broker.ReadVerbs() {
		if !bytes.Contains(document, []byte(`"/v1/read/`+verb+`/{name}"`)) {
			t.Errorf("the verb %s is missing; run go generate", verb)
		}
	}
	for _, code := range messages.Codes() {
		if !bytes.Contains(document, []byte(`"`+code+`"`)) {
			t.Errorf("the code %s is missing; run go generate", code)
		}
	}
}

func TestTheDocumentDescribesRealExchanges(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{}, defaultLimits)
	served := r.send(t.Context(), http.MethodGet, "/v1/openapi.json", nil)
	compiler := jsonschema.NewCompiler()
	r.check(compiler.AddResource("urn:openapi", must(jsonschema.UnmarshalJSON(bytes.NewReader(served.body())))))
	validate := func(path, part string, value []byte) error {
		pointer := messages.Pointer("paths", path, "post") + part + "/content/application~1json/schema"
		schema := must(compiler.Compile("urn:openapi#" + pointer))
		return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(value))))
	}
	for _, exchange := range [][2]string{
		{"/v1/post/{service}", `{"any":["JSON"]}`},
		{"/v1/api/commit/{name}", `{"ops":[{"op":"begin","to":"a","to_group":"g","lifetime":"1h"},
			{"op":"send","body_base64":"AA=="},{"op":"state","command":"TryAdd","key":"k","value":[1],"ttl":"1h"}]}`},
		{"/v1/api/receive/{name}", `{"groups":2,"endpoints":true}`},
		{"/v1/api/renew/{name}", `{"tx":"1.1"}`},
		{"/v1/api/batch/{name}", `{"requests":[{"rollback":{"tx":"1.1"}},{"renew":{"tx":"9.9"}}]}`},
		{"/v1/api/rollback/{name}", `{"tx":"9.9"}`},
		{"/v1/api/state/{name}", `{"command":"TryGetValue","key":"absent"}`},
		{"/v1/read/group/{name}", `{"group":"g"}`},
		{"/v1/read/group/{name}", `{"group":"absent"}`},
		{"/v1/read/groups/{name}", `{"limit":1}`},
		{"/v1/read/keys/{name}", `{}`},
	} {
		path, request := exchange[0], exchange[1]
		upToName, _, _ := strings.Cut(path, "{")
		got := r.post(upToName+"a", request)
		response := "/responses/default"
		if strings.HasPrefix(got.text, "200") {
			response = "/responses/200"
		}
		r.check(validate(path, "/requestBody", []byte(request)))
		r.check(validate(path, response, got.body()))
	}
	if validate("/v1/api/commit/{name}", "/requestBody", []byte(`{"ops":[{"op":"sned"}]}`)) == nil {
		t.Error("any operation is valid")
	}
}
