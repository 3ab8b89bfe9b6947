// Package access tests docs/access.md on the real binary: what each user can reach, and what
// listeners, files and logs give away.
package access
