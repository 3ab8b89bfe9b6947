package input

import (
	"strings"
	"testing"
)

func TestSizes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]ByteSize{
		"512MiB": 512 << 20, "1.5 GiB": 3 << 29, "4gb": 4e9, "512B": 512, "1,024MiB": 1 << 30, "4294967296": 4 << 30,
	} {
		var size ByteSize
		if err := size.UnmarshalText([]byte(text)); size != want || err != nil {
			t.Errorf("%s: got %d, %v", text, size, err)
		}
	}
	for text, want := range map[string]string{
		"512": "no unit; write 512MiB", "1.5": "no unit", "65536": "no unit",
		"1,5GB": "decimal comma", "0,125GiB": "decimal comma", "0": "above 0", "50%": "not a size",
	} {
		if err := new(ByteSize).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
