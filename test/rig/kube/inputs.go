package kube

import "slices"

// Inputs remembers the kinds that a step read, so that a driver can skip the step until one of them changes.
type Inputs struct {
	seen []tableRevision
}

type tableRevision struct {
	table    *table
	revision int64
}

// Record runs a step and notes what it reads from the stores. The step's own writes count as changes.
func (in *Inputs) Record(step func(), stores ...*Store) {
	in.seen = in.seen[:0]
	for _, store := range stores {
		store.reading = in
	}
	step()
	for _, store := range stores {
		store.reading = nil
	}
}

// Changed reports whether a kind has changed since the recorded step first read it.
func (in *Inputs) Changed() bool {
	return slices.ContainsFunc(in.seen, func(seen tableRevision) bool { return seen.table.revision != seen.revision })
}

func (in *Inputs) add(t *table) {
	if in != nil && !slices.ContainsFunc(in.seen, func(seen tableRevision) bool { return seen.table == t }) {
		in.seen = append(in.seen, tableRevision{t, t.revision})
	}
}
