package catalogfile_test

import (
	"fmt"

	"github.com/parley/parley/messages/catalogfile"
)

// The catalog can then go to an admin's Apply, and a refusal of it to [catalogfile.File.Locate].
func ExampleParse() {
	file, err := catalogfile.Parse("catalog.yaml", []byte("services:\n  orders: {max_attempts: 3}\n"))
	fmt.Println(*file.Catalog.Services["orders"].MaxAttempts, err)

	_, err = catalogfile.Parse("catalog.yaml", []byte("services:\n  orders: {max_atempts: 3}\n"))
	fmt.Println(err)
	// Output:
	// 3 <nil>
	// catalog.yaml:2: bad_request: unknown field "max_atempts"; did you mean "max_attempts"?
}
