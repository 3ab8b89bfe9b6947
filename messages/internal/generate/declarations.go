package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// declarations are exported types, by name.
type declarations map[string]ast.Expr

func readDeclarations(dir string) (declarations, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	declared := declarations{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok && spec.Name.IsExported() {
				declared[spec.Name.Name] = spec.Type
			}
		}
	}
	return declared, nil
}

func fieldsOf(declaration ast.Expr) []*ast.Field {
	if structure, ok := declaration.(*ast.StructType); ok {
		return structure.Fields.List
	}
	return nil
}

// reachedFrom returns these types, and all those of their fields.
func (d declarations) reachedFrom(names ...string) declarations {
	reached := declarations{}
	for i := 0; i < len(names); i++ {
		name := names[i]
		if d[name] == nil || reached[name] != nil {
			continue
		}
		reached[name] = d[name]
		for _, field := range fieldsOf(d[name]) {
			names = append(names, strings.TrimLeft(types.ExprString(field.Type), "[]*"))
		}
	}
	return reached
}

// isFlattened reports whether a struct is embedded, so that its fields are encoded as its owner's.
func isFlattened(name string) bool {
	return slices.Contains([]string{"Body", "Identity", "StateCommand"}, name)
}

// forMsgp spells the structs with msgp's tags, and tells it what the other types stand for.
func (d declarations) forMsgp() string {
	encodedAs := map[string]string{"JSON": "[]byte", "Duration": "time.Duration"}
	var source strings.Builder
	source.WriteString("package messages\n")
	for _, name := range slices.Sorted(maps.Keys(d)) {
		fields := fieldsOf(d[name])
		if fields == nil {
			underlying, special := encodedAs[name]
			if !special {
				underlying = types.ExprString(d[name])
			}
			fmt.Fprintf(&source, "//msgp:replace %s with:%s\n\n", name, underlying)
			continue
		}
		fmt.Fprintf(&source, "type %s struct {\n", name)
		for _, field := range fields {
			source.WriteString(fieldForMsgp(field) + "\n")
		}
		source.WriteString("}\n")
	}
	return source.String()
}

// fieldForMsgp gives a field the name that it has in JSON, and leaves it out when JSON does.
func fieldForMsgp(field *ast.Field) string {
	kind := types.ExprString(field.Type)
	switch {
	case field.Names == nil && strings.HasPrefix(kind, "*"):
		return kind + " `msg:\",omitempty\"`"
	case field.Names == nil:
		return kind + " `msg:\",flatten\"`"
	}
	tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json")
	if kind != "time.Time" {
		// msgp's omitzero is only for types with the method IsZero.
		tag = strings.Replace(tag, "omitzero", "omitempty", 1)
	}
	if strings.HasPrefix(kind, "[]") {
		// An empty list must not arrive as none.
		tag += ",allownil"
	}
	return fmt.Sprintf("%s %s `msg:%q`", field.Names[0].Name, kind, tag)
}
