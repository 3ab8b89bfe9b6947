package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// acceptedCommands returns the commands that a script's calls of parley select. It fails the test for
// a call that would be wrong usage.
func acceptedCommands(t *testing.T, where, script string) (selected []string) {
	t.Helper()
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), where)
	if err != nil {
		t.Error(err)
		return nil
	}
	for node := range syntax.Preorder(parsed) {
		if set, ok := node.(*syntax.Assign); ok && strings.HasPrefix(set.Name.Value, "PARLEY_") {
			t.Setenv(set.Name.Value, set.Value.Lit())
		}
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 || call.Args[0].Lit() != "parley" {
			continue
		}
		args, err := expand.Fields(&expand.Config{Env: expand.ListEnviron("n=1", "tx=1.1")}, call.Args[1:]...)
		var command *kong.Context
		if err == nil {
			command, err = newParser(&commandLine{}).Parse(args)
		}
		if err != nil {
			t.Errorf("%s: parley %q: %v", where, args, err)
			continue
		}
		selected = append(selected, command.Selected().Path())
	}
	return selected
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	err := kong.Visit(newParser(&commandLine{}).Model.Node, func(visited kong.Visitable, next kong.Next) error {
		if node, ok := visited.(*kong.Node); ok && node.Type == kong.CommandNode {
			_, example, _ := strings.Cut(node.Detail, "Example:")
			selected := acceptedCommands(t, "help of "+node.Path(), example)
			if !slices.ContainsFunc(selected, func(path string) bool { return strings.HasPrefix(path, node.Path()) }) {
				t.Errorf("the help of %q has no example of it", node.Path())
			}
		}
		return next(nil)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The manual's test runs most of these. This also covers those that need other machines or root.
func TestTheManualsCommandsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	count := 0
	for _, path := range append(pages, "../../README.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllSubmatch(page, -1) {
			t.Run(filepath.Base(path), func(t *testing.T) { count += len(acceptedCommands(t, path, string(block[1]))) })
		}
	}
	if count == 0 {
		t.Error("no command was found")
	}
}
