package diskstore

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"
)

func TestGetAllFindsWhatGetFinds(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state"))
	check(t, s.Write(run(1, 0, 400, 100)))
	check(t, s.Write(run(1, 30, 60, 0)))
	var keys [][]byte
	for id := range 500 {
		keys = append(keys, rowKey(1, id))
	}
	for _, count := range []int{0, 1, 24, 25, 500} {
		got := make([][]byte, count)
		check(t, s.GetAll(keys[:count], func(index int, value []byte) error {
			got[index] = bytes.Clone(value)
			return nil
		}))
		for index, value := range got {
			want, err := s.Get(keys[index])
			check(t, err)
			if !bytes.Equal(value, want) {
				t.Fatalf("of %d keys, number %d has %x, want %x", count, index, value, want)
			}
		}
	}
	refused := errors.New("refused")
	err := s.GetAll(keys, func(index int, _ []byte) error {
		if index == 399 {
			return refused
		}
		return nil
	})
	if !errors.Is(err, refused) {
		t.Fatalf("a refused row gave %v", err)
	}
}
