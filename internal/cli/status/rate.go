package status

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/seq"
)

const (
	// rateWindow holds several reports even of a long copy, which the manager looks at once a minute.
	rateWindow = 5 * time.Minute
	// minRateSpan keeps the error small, since a report is timed in whole seconds.
	minRateSpan = 5 * time.Second
	// reportInterval is the longest that the manager leaves a copy unwatched, and some time for its pass.
	reportInterval = 90 * time.Second
)

// reading is how much a node's copies had moved at some time, counted from an arbitrary start.
type reading struct {
	at     time.Time
	copied int64
}

// meter follows the copies of one node. It goes by the times of the manager's reports and not by its own looks,
// between most of which nothing changes.
type meter struct {
	volumes  []v1alpha1.VolumeStatus
	readings []reading
}

// measure fills in the rate and the end. The record must be admitted, with a copy under way.
func (m *meter) measure(record *v1alpha1.NodeEvacuation, now time.Time, into *progress) {
	status := &record.Status
	m.note(status.Volumes, reportTime(record, now))
	latest := m.readings[len(m.readings)-1]
	from, copied := m.readings[0].at, latest.copied-m.readings[0].copied
	if latest.at.Sub(from) < minRateSpan {
		from, copied = meta.FindStatusCondition(status.Conditions, v1alpha1.AdmittedCondition).LastTransitionTime.Time, status.BytesDone
	}
	if copied <= 0 || !latest.at.After(from) {
		return
	}

	rate := float64(copied) / latest.at.Sub(from).Seconds()
	// Progress is reported in whole percents, and one of a large volume can take many minutes.
	if now.Sub(latest.at) > reportInterval+timeFor(2*syncingBytes(status.Volumes)/100, rate) {
		into.BytesPerSecond = new(int64(0))
		return
	}
	into.BytesPerSecond = new(int64(rate))
	into.EstimatedEnd = new(metav1.NewTime(latest.at.Add(timeFor(status.BytesTotal-status.BytesDone, rate))))
}

// note takes a reading if a copy has advanced.
func (m *meter) note(volumes []v1alpha1.VolumeStatus, at time.Time) {
	copied := copiedBetween(m.volumes, volumes)
	m.volumes = volumes
	if len(m.readings) == 0 {
		m.readings = []reading{{at: at}}
	} else if copied > 0 {
		m.readings = append(m.readings, reading{at: at, copied: m.readings[len(m.readings)-1].copied + copied})
	}
	for len(m.readings) > 2 && at.Sub(m.readings[1].at) >= rateWindow {
		m.readings = m.readings[1:]
	}
}

// copiedBetween goes by the copies alone. A record's bytesDone also leaps by each volume that needs no copy.
func copiedBetween(before, after []v1alpha1.VolumeStatus) int64 {
	var copied int64
	for _, old := range seq.Filter(before, syncing) {
		percent := int32(100)
		i := slices.IndexFunc(after, func(v v1alpha1.VolumeStatus) bool { return v.Resource == old.Resource })
		if i >= 0 && after[i].State != v1alpha1.VolumeRemoving {
			percent = after[i].Percent
		}
		copied += old.Bytes / 100 * int64(max(percent-old.Percent, 0))
	}
	return copied
}

// reportTime is when the manager last wrote a record's status. Where the API server does not tell, it is now.
func reportTime(record *v1alpha1.NodeEvacuation, now time.Time) time.Time {
	var latest time.Time
	for _, entry := range record.ManagedFields {
		if entry.Subresource == "status" && entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}
	if latest.IsZero() {
		return now
	}
	return latest
}

func syncing(v v1alpha1.VolumeStatus) bool { return v.State == v1alpha1.VolumeSyncing }

func syncingBytes(volumes []v1alpha1.VolumeStatus) int64 {
	var sum int64
	for _, v := range seq.Filter(volumes, syncing) {
		sum += v.Bytes
	}
	return sum
}

func timeFor(bytes int64, bytesPerSecond float64) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60 // a longer Duration could overflow
	return time.Duration(min(float64(max(bytes, 0))/bytesPerSecond, century)) * time.Second
}
