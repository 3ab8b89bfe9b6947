// Package manual tests that the pages under docs/ tell the truth, by running their commands and code.
//
// All of a page's commands run in one bash, in an empty directory, with parley on PATH, NATS_URL set
// to a new broker, and PARLEY_SOURCE to the repository.
//
//   - In a "console" block, a line that starts with "$ " is a command. It goes on while a line ends
//     with a backslash or a single quote is open. The lines after it are its standard output and
//     error, in which "…" stands for any text without a double quote, such as a time. A command must
//     exit with 0 unless the next one is "echo $?".
//   - Each command of an "sh" block must exit with 0.
//   - A "go" block is a file, or stands word for word in a Go file of the repository.
//
// A comment on a line of its own directs the test:
//
//	<!-- given: COMMAND -->     runs a command that the page leaves out
//	<!-- file: NAME -->         writes the next block to a file
//	<!-- not run: REASON -->    passes over the next block
package manual
