package evacuation

import (
	"slices"
	"strings"
	"unicode"

	"github.com/decant-project/decant/internal/linstor"
)

// acceptedLosses are the entries of a Machine's accept-data-loss annotation, in lower case and without spaces.
type acceptedLosses []string

func parseAcceptedLosses(annotation string) acceptedLosses {
	var accepted acceptedLosses
	for entry := range strings.FieldsFuncSeq(annotation, func(r rune) bool { return r == ',' || r == '\n' }) {
		entry = strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || r == '\uFEFF' {
				return -1
			}
			return unicode.ToLower(r)
		}, entry)
		if entry != "" && !slices.Contains(accepted, entry) {
			accepted = append(accepted, entry)
		}
	}
	return accepted
}

// volume reports whether a volume is named, by its resource or by every one of its claims.
func (a acceptedLosses) volume(v *volume) bool {
	claims := v.claimNames()
	return slices.Contains(a, linstor.Key(v.Name)) || len(claims) > 0 && len(claims) == len(v.pvs) &&
		!slices.ContainsFunc(claims, func(claim string) bool { return !slices.Contains(a, claim) })
}

func (a acceptedLosses) snapshot(v *volume, snapshot string) bool {
	return slices.Contains(a, linstor.Key(v.snapshotName(snapshot)))
}

// unmatched returns the entries that name nothing among these tasks, which is how a typing mistake shows.
func (a acceptedLosses) unmatched(tasks []*task) []string {
	return filter(a, func(entry string) bool {
		resource, snapshot, isSnapshot := strings.Cut(entry, "@")
		return !slices.ContainsFunc(tasks, func(t *task) bool {
			if isSnapshot {
				return resource == linstor.Key(t.Name) &&
					(t.snapshot(snapshot) != nil || strings.EqualFold(t.record.Shipment.Snapshot, snapshot))
			}
			return entry == linstor.Key(t.Name) || slices.Contains(t.claimNames(), entry)
		})
	})
}
