// Package manual tests that the pages under docs/ tell the truth, by running their commands.
//
// In a page's "console" blocks, a line that starts with "$ " is a command. It goes on while a line
// ends with a backslash or a single quote is open. The lines after it are its standard output and
// error, in which "…" stands for any text without a double quote, such as a time. A command must
// exit with 0 unless the next one is "echo $?". Blocks of other kinds are not run.
//
// All of a page's commands run in one bash, in an empty folder, with parley on PATH and NATS_URL
// set to a new broker. To test another page, add it to the table in manual_test.go.
package manual
