package persistence

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Snapshots returns those whose manifests are whole, oldest first, and the names of the others.
// The rest of a snapshot is checked when it is read.
func (r *Reader) Snapshots(ctx context.Context) (whole []*Snapshot, broken []string, err error) {
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	names, err := r.Contents.SnapshotNames(listing)
	if err != nil {
		return nil, nil, fmt.Errorf("list the snapshots: %w", err)
	}
	slices.Sort(names)
	r.mutex.Lock()
	known := r.manifests
	r.mutex.Unlock()
	found := make(map[string]*Snapshot, len(names))
	for _, name := range names {
		snapshot := known[name]
		if snapshot == nil {
			snapshot, err = r.manifest(ctx, name)
			if errors.Is(err, ErrBadSnapshot) {
				broken = append(broken, name)
				continue
			}
			if err != nil {
				return nil, nil, err
			}
		}
		found[name] = snapshot
		whole = append(whole, snapshot)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.manifests = found
	return whole, broken, nil
}

func (r *Reader) manifest(ctx context.Context, name string) (*Snapshot, error) {
	_, content, err := r.part(ctx, name, manifestPart)
	if err != nil {
		return nil, err
	}
	return decodeManifest(name, content)
}

func (r *Reader) part(ctx context.Context, name string, part int) (sealed, content []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sealed, err = r.Contents.Part(ctx, name, part)
	switch {
	case errors.Is(err, ErrAbsent):
		return nil, nil, badPart(name, part, err)
	case err != nil:
		return nil, nil, fmt.Errorf("read snapshot %s: %w", name, err)
	}
	content, err = unsealPart(name, part, sealed)
	return sealed, content, err
}

// ReadSnapshot passes the entries of one section to each, some at a time. They share a buffer that
// is never reused. A lost or altered part gives [ErrBadSnapshot].
func (r *Reader) ReadSnapshot(
	ctx context.Context, snapshot *Snapshot, section Section, each func(entries [][]byte) error,
) error {
	for part := range snapshot.Parts(section) {
		entries, err := r.ReadPart(ctx, snapshot, part)
		if err != nil {
			return err
		}
		if err := each(entries); err != nil {
			return err
		}
	}
	return nil
}

// ReadPart returns the entries of one of a snapshot's [Snapshot.Parts].
func (r *Reader) ReadPart(ctx context.Context, snapshot *Snapshot, part int) ([][]byte, error) {
	_, content, err := r.part(ctx, snapshot.Name, part)
	if err != nil {
		return nil, err
	}
	entries, err := decodeEntries(content)
	if err != nil {
		return nil, badPart(snapshot.Name, part, err)
	}
	return entries, nil
}

// CheckSnapshot reads a snapshot back, and checks that every part is as it was written.
func (r *Reader) CheckSnapshot(ctx context.Context, snapshot *Snapshot) error {
	return r.checkParts(ctx, snapshot, manifestPart)
}

func (r *Reader) checkParts(ctx context.Context, snapshot *Snapshot, first int) error {
	for part := first; part < snapshot.partCount(); part++ {
		if _, _, err := r.part(ctx, snapshot.Name, part); err != nil {
			return err
		}
	}
	return nil
}
