// Package stored opens the journal that a command reads: a running broker's, a stopped one's, or a backup.
package stored
