package spool

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

func TestRecordsLeaveAsTheyCameAndTakeTheirFilesWithThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := New(Config{Dir: t.TempDir(), HasRoom: func() bool { return true }})
	filler := bytes.Repeat([]byte("x"), blockBytes+blockBytes/4)
	var sizes []int
	files := map[*file]bool{}
	taken := 0
	take := func() {
		records, _, err := s.Take()
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			if !bytes.Equal(record, append([]byte(strconv.Itoa(taken)), filler[:sizes[taken]]...)) {
				t.Fatalf("record %d is %.20q", taken, record)
			}
			taken++
		}
	}
	for i := 0; len(files) < 2; i++ {
		sizes = append(sizes, random.IntN(len(filler)>>random.IntN(20)))
		if err := s.Add([]byte(strconv.Itoa(i)), filler[:sizes[i]]); err != nil {
			t.Fatal(err)
		}
		if s.file != nil {
			files[s.file] = true
		}
		if s.inMemory > memoryBytes+2*len(filler) {
			t.Fatalf("%d bytes are in memory", s.inMemory)
		}
		if random.IntN(50) == 0 {
			take()
		}
	}
	for taken < len(sizes) {
		take()
	}
	for used := range files {
		if _, err := used.Stat(); !errors.Is(err, os.ErrClosed) {
			t.Error("a file is still open")
		}
	}
	if left, err := os.ReadDir(s.config.Dir); err != nil || len(left) > 0 {
		t.Errorf("%v is left (%v)", left, err)
	}
}

func TestAFailedWriteLosesNothingThatWasAdded(t *testing.T) {
	s := New(Config{Dir: t.TempDir() + "/absent", HasRoom: func() bool { return true }})
	added := 0
	for s.Add(nil, make([]byte, blockBytes/4)) == nil {
		added++
	}
	for records, _, _ := s.Take(); len(records) > 0; records, _, _ = s.Take() {
		added -= len(records)
	}
	if added != 0 || s.Add(nil, nil) != nil {
		t.Errorf("%d records are missing, or the empty spool takes none", added)
	}
}
