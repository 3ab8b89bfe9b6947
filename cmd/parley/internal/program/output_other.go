//go:build !unix

package program

import "os"

// readWithoutWaiting is never needed here, since pipes have no deadlines.
func readWithoutWaiting(*os.File) []byte { return nil }
