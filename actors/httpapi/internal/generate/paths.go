package main

import (
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

func describe(s *schemas) *huma.OpenAPI {
	turn := s.exchange("turn", reflect.TypeFor[handler.Turn](), reflect.TypeFor[handler.Answer]())
	turn.Summary = "What `parley work --url` posts to a handler"
	turn.Responses["default"] = &huma.Response{Description: "The turn fails, and its message comes again."}
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title: "Parley", Version: "1",
			Description: "Dialogs and shared state, in one atomic commit. The credentials are those of a NATS user.",
		},
		Paths:    s.paths(),
		Webhooks: map[string]*huma.PathItem{"turn": {Post: turn}},
		Security: []map[string][]string{{"basic": {}}, {"bearer": {}}, {}},
		Components: &huma.Components{Schemas: s.Registry, SecuritySchemes: map[string]*huma.SecurityScheme{
			"basic":  {Type: "http", Scheme: "basic"},
			"bearer": {Type: "http", Scheme: "bearer"},
		}},
	}
	s.complete()
	return document
}

func (s *schemas) paths() map[string]*huma.PathItem {
	service := parameter("path", "service", "The service that gets the message, or for a post also a topic.")
	address := []*huma.Param{
		service,
		parameter("header", "Idempotency-Key", "Its id. A repeat has no effect, and gets the first reply."),
		parameter("header", messages.HeaderGroup, "The group that it joins; by default a new one."),
		parameter("header", messages.HeaderType, "By default the only type that the contract lets the initiator send."),
		parameter("header", messages.HeaderContract, "By default the service's first."),
		parameter("header", messages.HeaderTraceParent, "W3C Trace Context."),
		parameter("header", messages.HeaderTraceState, "W3C Trace Context."),
	}
	posted := s.content(reflect.TypeFor[messages.Posted]())
	timeout := parameter("header", messages.HeaderTimeout, "How long to wait for the answer; by default 30s.")
	paths := map[string]*huma.PathItem{
		"/v1/post/{service}": s.message("post", "Send a one-way message", posted, address...),
		"/v1/call/{service}": s.message("call", "Open a dialog, and get the service's first answer", anyBody(),
			append(address, timeout)...),
		"/v1/webhook/{name}": s.message("webhook", "Post as a webhook's settings say", posted,
			parameter("path", "name", "The webhook's name in the broker's file of webhooks.")),
	}
	paths["/v1/call/{service}"].Post.Responses["200"].Headers = map[string]*huma.Param{
		messages.HeaderType: {Description: "The answer's type.", Schema: &huma.Schema{Type: huma.TypeString}},
	}
	paths["/v1/webhook/{name}"].Post.Responses["208"] = &huma.Response{
		Description: "With repeats_may_differ: the id has been taken before, with other content.",
		Content:     s.content(reflect.TypeFor[messages.Refusal]()),
	}

	addVerb := func(area, verb string, request, reply reflect.Type) {
		operation := s.exchange(area+"_"+verb, request, reply)
		operation.Summary = s.declared.comments[request.String()]
		operation.Parameters = []*huma.Param{parameter("path", "name", "The service, or other name, to act as.")}
		paths["/v1/"+area+"/"+verb+"/{name}"] = &huma.PathItem{Post: operation}
	}
	for field := range reflect.TypeFor[messages.Request]().Fields() {
		verb, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		addVerb("api", verb, field.Type.Elem(), reflect.TypeFor[messages.Reply]())
	}
	addVerb("api", string(messages.VerbBatch),
		reflect.TypeFor[messages.Batch](), reflect.TypeFor[messages.BatchReply]())
	for verb, types := range broker.ReadVerbs() {
		addVerb("read", string(verb), types.Request, types.Reply)
	}
	return paths
}

// exchange takes one Go type and gives another.
func (s *schemas) exchange(id string, request, reply reflect.Type) *huma.Operation {
	return &huma.Operation{
		OperationID: id,
		RequestBody: &huma.RequestBody{Required: true, Content: s.content(request)},
		Responses:   s.responses(s.content(reply)),
	}
}

// message takes any body.
func (s *schemas) message(
	id, summary string, reply map[string]*huma.MediaType, parameters ...*huma.Param,
) *huma.PathItem {
	return &huma.PathItem{Post: &huma.Operation{
		OperationID: id, Summary: summary, Parameters: parameters,
		RequestBody: &huma.RequestBody{Content: anyBody()},
		Responses:   s.responses(reply),
	}}
}

func (s *schemas) responses(reply map[string]*huma.MediaType) map[string]*huma.Response {
	return map[string]*huma.Response{
		"200": {Description: "The reply.", Content: reply},
		"default": {
			Description: "A refusal. After 500 or 503, send the request again with the same id. " +
				"After 421, send it to the API of the broker that the error names.",
			Content: s.content(reflect.TypeFor[messages.Refusal]()),
		},
	}
}

func anyBody() map[string]*huma.MediaType {
	return map[string]*huma.MediaType{
		"application/json":         {Schema: &huma.Schema{}},
		"text/plain":               {Schema: &huma.Schema{Type: huma.TypeString}},
		"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
	}
}

func parameter(in, name, description string) *huma.Param {
	return &huma.Param{
		In:          in,
		Name:        name,
		Description: description,
		Required:    in == "path",
		Schema:      &huma.Schema{Type: huma.TypeString},
	}
}
