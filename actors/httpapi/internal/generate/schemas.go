package main

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/messages"
)

// schemas has Huma make the schemas of Go types.
type schemas struct {
	huma.Registry
	declared *sources
}

func newSchemas(declared *sources) *schemas {
	registry := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		if strings.HasPrefix(strings.TrimLeft(t.String(), "*"), "handler.") {
			return "Handler" + name
		}
		return name
	})
	registry.RegisterTypeAlias(reflect.TypeFor[messages.JSON](), reflect.TypeFor[json.RawMessage]())
	return &schemas{Registry: registry, declared: declared}
}

// content is a JSON body of a Go type.
func (s *schemas) content(t reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: s.Schema(t, true, "")}}
}

// complete adds to each schema what Huma cannot know.
func (s *schemas) complete() {
	for name, schema := range s.Map() {
		t := s.TypeFromRef("#/components/schemas/" + name)
		schema.Description = s.declared.comments[t.String()]
		// A newer broker may send more.
		schema.AdditionalProperties = nil
		s.completeFields(schema, t, false)
		schema.Required = append(schema.Required, requiredAlone[t]...)
	}
}

// requiredAlone has fields that Go may leave out only because other types embed theirs.
var requiredAlone = map[reflect.Type][]string{
	reflect.TypeFor[messages.Refusal]():      {"error"},
	reflect.TypeFor[messages.State]():        {"command", "key"},
	reflect.TypeFor[messages.StateCommand](): {"command", "key"},
}

// completeFields takes the fields of t, which is the schema's own type or one that is embedded in it.
func (s *schemas) completeFields(schema *huma.Schema, t reflect.Type, optional bool) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isPointer := field.Type.Kind() == reflect.Pointer
		fieldType := field.Type
		if isPointer {
			fieldType = fieldType.Elem()
		}
		if field.Anonymous && name == "" {
			s.completeFields(schema, fieldType, optional || isPointer)
			continue
		}
		property := schema.Properties[name]
		if property == nil {
			continue
		}
		// A nil list is written as an empty one, and a nil pointer is left out.
		property.Nullable = false
		property.Description = s.declared.comments[t.String()+"."+field.Name]
		property.Enum = s.declared.values[fieldType.String()]
		if fieldType == reflect.TypeFor[messages.Duration]() {
			property.Examples = []any{"250ms", "90s", "30d"}
		}
		if optional {
			schema.Required = slices.DeleteFunc(schema.Required, func(required string) bool { return required == name })
		}
	}
}
