// Package shell quotes words for the commands that parley advises.
package shell
