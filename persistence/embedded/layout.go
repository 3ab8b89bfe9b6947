package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parley/parley/persistence"
)

// LayoutFile is where in a data directory its [Layout] is.
const LayoutFile = "layout.json"

const (
	// StateFolder is where in a data directory the state's store is. The journal can rebuild it.
	StateFolder = "state"
	// ScratchFolder is where further states are while they are needed.
	ScratchFolder = "scratch"
	// RepairFolder is where in a data directory a repair works.
	RepairFolder = "repairing"
	// DamagedPrefix starts the name of the folder in which a repair leaves the old store.
	DamagedPrefix = "damaged-"
)

// Layout is what a data directory is for. It never changes: under another name a broker would start
// empty, and a clustered NATS removes the streams that it made while it stood alone.
type Layout struct {
	Broker string `json:"broker"`
	// Node is set if the directory is one node's of a cluster.
	Node string `json:"node,omitempty"`
	// Outside is set if the journal is on an outside JetStream.
	Outside bool `json:"outside,omitempty"`
	// Unfinished is "restore" or "repair" while one of them is putting a journal in place.
	Unfinished string `json:"unfinished,omitempty"`
}

// Finished returns [persistence.ErrRestoring] if the journal is not to be used yet.
func (l Layout) Finished() error {
	if l.Unfinished == "" {
		return nil
	}
	return fmt.Errorf("%w: it was a %s", persistence.ErrRestoring, l.Unfinished)
}

func (l Layout) String() string {
	switch {
	case l.Node != "":
		return fmt.Sprintf("node %q of a cluster for broker %q", l.Node, l.Broker)
	case l.Outside:
		return fmt.Sprintf("broker %q with an outside journal", l.Broker)
	default:
		return fmt.Sprintf("broker %q on its own", l.Broker)
	}
}

// ReadLayout returns the layout of the directory at a path, or [fs.ErrNotExist] if it has none.
func ReadLayout(dir string) (layout Layout, err error) {
	path := filepath.Join(dir, LayoutFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return layout, err
	}
	if err := json.Unmarshal(content, &layout); err != nil {
		return layout, fmt.Errorf("read %s: %w", path, err)
	}
	return layout, nil
}

// Claim gives a new directory its layout, and refuses one that has another. It removes the
// copy of the store that a repair has left if it was killed before it changed anything.
func (d *Directory) Claim(wanted Layout) error {
	if err := d.claim(wanted); err != nil {
		return err
	}
	return os.RemoveAll(d.Path(RepairFolder))
}

func (d *Directory) claim(wanted Layout) error {
	switch layout, err := ReadLayout(d.path); {
	case layout.Unfinished != "":
		return layout.Finished()
	case err == nil && layout != wanted && !d.used():
		// A start that failed early has stored nothing, so it binds nobody.
	case err == nil && layout != wanted:
		return fmt.Errorf("data directory %s is for %s, not for %s; "+
			"start it as before, or back it up and restore into a new directory", d.path, layout, wanted)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return d.SetLayout(wanted)
}

func (d *Directory) used() bool {
	_, journalErr := os.Stat(d.Path(JournalFolder))
	_, markErr := os.Stat(d.MarkFile())
	return !errors.Is(journalErr, fs.ErrNotExist) || !errors.Is(markErr, fs.ErrNotExist)
}

// SetLayout replaces the layout in one durable step.
func (d *Directory) SetLayout(wanted Layout) error {
	content, _ := json.Marshal(wanted) // Texts and a flag always encode.
	if err := writeDurably(d.Path(LayoutFile), append(content, '\n')); err != nil {
		return fmt.Errorf("write to the data directory: %w", err)
	}
	return nil
}

// MarkFile returns the path of the journal's high-water mark.
func (d *Directory) MarkFile() string { return d.Path(markFile) }
