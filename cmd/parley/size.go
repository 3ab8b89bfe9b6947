package main

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// byteSize is a flag such as 512MiB or 4GB.
type byteSize uint64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size == 0 {
		return fmt.Errorf("%q is not a size above 0, such as 512MiB or 4GB", text)
	}
	*s = byteSize(size)
	return nil
}

func (s byteSize) String() string { return humanize.IBytes(uint64(s)) }
