package input

import (
	"fmt"
	"regexp"

	"github.com/dustin/go-humanize"
)

// ByteSize is a flag such as 512MiB or 4GB.
type ByteSize uint64

// minBareBytes is the least number that counts as bytes with no unit. A lesser one has lost its unit.
const minBareBytes = 1 << 20

var (
	hasUnit = regexp.MustCompile(`[A-Za-z]`)
	// The library passes over every comma, and so reads 1,5GB as 15GB.
	decimalComma = regexp.MustCompile(`^0,|,(\d{0,2}|\d{4,})([^\d]|$)`)
)

// UnmarshalText refuses what is probably a slip, such as 512 or 1,5GB.
func (s *ByteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	switch {
	case err != nil || size == 0:
		return fmt.Errorf("%q is not a size above 0, such as 512MiB or 4GB", text)
	case decimalComma.Match(text):
		return fmt.Errorf("%q has a decimal comma; write a point, as in 1.5GiB", text)
	case size < minBareBytes && !hasUnit.Match(text):
		return fmt.Errorf("%q has no unit; write %[1]sMiB, %[1]sGiB or, for bytes, %[1]sB", text)
	}
	*s = ByteSize(size)
	return nil
}

func (s ByteSize) String() string { return humanize.IBytes(uint64(s)) }
