package group

// Dissolve takes one step toward an empty group.
type Dissolve struct {
	// Ending is for each of its dialogs.
	Ending Ending

	Done bool
}

func (d *Dissolve) run(g *group) {
	first := g.header().lanes.First()
	d.Done = first == nil
	if d.Done {
		(&SetState{}).run(g)
		d.Done = !g.eraseRecords()
		return
	}
	if next := laneAt(first.Place); next.Timer != "" {
		(&SetTimer{Lane: next}).run(g)
	} else {
		g.end(next.Endpoint, d.Ending)
	}
}
