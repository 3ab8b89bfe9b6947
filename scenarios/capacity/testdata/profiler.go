package main

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"runtime/metrics"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"time"
)

// The capacity benchmarks build this file into the parley command. While the file "wanted" in
// $PARLEY_PROFILES holds a name, a broker records NAME.cpu, and NAME.heap at the heap's peak.
// With $PARLEY_TRACES it also records NAME.trace.
func init() {
	if !slices.Contains(os.Args, "serve") {
		return
	}
	folder := os.Getenv("PARLEY_PROFILES")
	wanted := func() string {
		time.Sleep(20 * time.Millisecond)
		name, _ := os.ReadFile(filepath.Join(folder, "wanted"))
		return string(name)
	}
	go func() {
		for {
			if name := wanted(); name != "" {
				recordProfiles(filepath.Join(folder, name), func() bool { return wanted() == name })
			}
		}
	}()
}

func recordProfiles(path string, goOn func() bool) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	var cpu, heap bytes.Buffer
	must(pprof.StartCPUProfile(&cpu))
	if os.Getenv("PARLEY_TRACES") == "true" {
		file, err := os.Create(path + ".trace")
		must(err)
		must(trace.Start(file))
		defer file.Close()
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for peak := uint64(0); goOn(); {
		metrics.Read(live)
		if now := live[0].Value.Uint64(); now > peak+peak/20 {
			peak = now
			heap.Reset()
			must(pprof.WriteHeapProfile(&heap))
			must(os.WriteFile(path+".heap", heap.Bytes(), 0o600))
		}
	}
	trace.Stop()
	pprof.StopCPUProfile()
	must(os.WriteFile(path+".cpu", cpu.Bytes(), 0o600))
}
