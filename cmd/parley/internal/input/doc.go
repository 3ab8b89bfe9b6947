// Package input reads what a user gives to a command: files, bodies, and the flags that several commands
// share.
package input
