package catalogfile_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/messages/catalogfile"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte("\uFEFFx-base: &base {max_attempts: 3} # shared\r\n" +
		"services:\r\n  a:\r\n    <<: *base\r\n    lifetime: 1h\r\n  'b c':\r\n"))
	f.Add([]byte("message_types:\n  t: {schema: {enum: [1.50, 0x10, 2001-01-01, null, \"\\u00e9\"]}}\n" +
		"priorities:\n  - {local: a, level: 8}\nsinks: [\"e.>\"]\n"))
	f.Add([]byte(`{"contracts":{"c":{"t":"any"}},"state":{"max_ttl":"never"}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := catalogfile.Parse("file", content)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "file:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		written, err := catalogfile.Format(&file.Catalog)
		if err != nil {
			t.Fatal(err)
		}
		file, err = catalogfile.Parse("written", written)
		if err != nil {
			t.Fatalf("%v in\n%s", err, written)
		}
		if again, err := catalogfile.Format(&file.Catalog); !bytes.Equal(again, written) {
			t.Fatalf("%s\nreads back as (%v)\n%s", written, err, again)
		}
	})
}

func excessiveFiles() map[string][]byte {
	const size = 4 << 20
	aliases := "x-0: &a0 [a, a]\n"
	for level := range 60 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", level+1, level)
	}
	return map[string][]byte{
		"nested lists":    []byte("sinks: " + strings.Repeat("[", size)),
		"nested blocks":   []byte("sinks:\n" + strings.Repeat("- ", size/2)),
		"nested JSON":     []byte(strings.Repeat(`{"a":`, size/5)),
		"runaway aliases": []byte(aliases + "sinks: *a60\n"),
		"alias cycle":     []byte("sinks: &a [*a]\n"),
	}
}

func TestExcessiveFilesAreRefused(t *testing.T) {
	t.Parallel()
	for name, content := range excessiveFiles() {
		if _, err := catalogfile.Parse(name, content); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func BenchmarkExcess(b *testing.B) {
	for name, content := range excessiveFiles() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := catalogfile.Parse(name, content); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
