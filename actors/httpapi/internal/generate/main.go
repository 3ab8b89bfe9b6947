// Generate writes openapi.json for package httpapi, in whose folder it runs. The verbs, fields and values are
// those of the Go types, and the descriptions their comments.
package main

import (
	"encoding/json"
	"log"
	"os"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	declared, err := readSources("../../messages", "../../messages/handler")
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(describe(newSchemas(declared)), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile("openapi.json", append(text, '\n'), 0o644)
}
