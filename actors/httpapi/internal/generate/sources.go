package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// sources has what reflection cannot see. Names are qualified, as in messages.Op and messages.Op.Handle.
type sources struct {
	comments map[string]string
	// values are the constants of each string type.
	values map[string][]any
}

// docLink is a link in a Go comment, which OpenAPI would show with its brackets.
var docLink = regexp.MustCompile(`\[([A-Z][\w.]*)\]`)

func readSources(dirs ...string) (*sources, error) {
	s := &sources{comments: map[string]string{}, values: map[string][]any{}}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			const mode = parser.ParseComments | parser.SkipObjectResolution
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, mode)
			if err != nil {
				return nil, err
			}
			if !strings.HasSuffix(path, "_test.go") {
				s.addFile(file)
			}
		}
	}
	return s, nil
}

func (s *sources) addFile(file *ast.File) {
	prefix := file.Name.Name + "."
	for _, declaration := range file.Decls {
		group, isGroup := declaration.(*ast.GenDecl)
		if !isGroup {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				s.addType(prefix+spec.Name.Name, group.Doc, spec.Type)
			case *ast.ValueSpec:
				s.addValues(prefix, spec)
			}
		}
	}
}

func (s *sources) addType(name string, comment *ast.CommentGroup, declared ast.Expr) {
	s.addComment(name, comment)
	structure, isStruct := declared.(*ast.StructType)
	if !isStruct {
		return
	}
	for _, field := range structure.Fields.List {
		for _, fieldName := range field.Names {
			s.addComment(name+"."+fieldName.Name, field.Doc)
		}
	}
}

func (s *sources) addComment(name string, comment *ast.CommentGroup) {
	s.comments[name] = docLink.ReplaceAllString(strings.Join(strings.Fields(comment.Text()), " "), "$1")
}

func (s *sources) addValues(prefix string, spec *ast.ValueSpec) {
	for _, value := range spec.Values {
		literal, isLiteral := value.(*ast.BasicLit)
		if isLiteral && literal.Kind == token.STRING && spec.Type != nil {
			name := prefix + types.ExprString(spec.Type)
			text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
			s.values[name] = append(s.values[name], text)
		}
	}
}
