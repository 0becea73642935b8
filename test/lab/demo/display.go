package demo

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/world"
)

// inService is the state of a node that has no NodeEvacuation yet.
const inService = "InService"

// node is what is shown of one node.
type node struct {
	name, state, message string
	status               v1alpha1.NodeEvacuationStatus
}

// nodesOf returns the world's first nodes, and any other that has a record, each with its newest record.
func nodesOf(w *world.World, records []v1alpha1.NodeEvacuation) []node {
	var nodes []node
	for _, pool := range w.Pools {
		for _, name := range pool.Nodes {
			nodes = append(nodes, node{name: name, state: inService})
		}
	}
	slices.SortStableFunc(records, func(a, b v1alpha1.NodeEvacuation) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	for _, record := range records {
		evacuated := meta.FindStatusCondition(record.Status.Conditions, v1alpha1.SatelliteEvacuatedCondition)
		if evacuated == nil {
			continue
		}
		shown := node{name: record.Spec.NodeName, state: evacuated.Reason, message: oneLine(evacuated.Message), status: record.Status}
		if i := slices.IndexFunc(nodes, func(n node) bool { return n.name == shown.name }); i >= 0 {
			nodes[i] = shown
		} else {
			nodes = append(nodes, shown)
		}
	}
	return nodes
}

func (n node) percent() int {
	switch {
	case n.state == v1alpha1.CompletedReason:
		return 100
	case n.status.BytesTotal == 0:
		return 0
	}
	return int(min(100, 100*n.status.BytesDone/n.status.BytesTotal))
}

func (n node) summary() string {
	return fmt.Sprintf("%3d%%  %d/%d volumes  %s", n.percent(), n.status.VolumesDone, n.status.VolumesTotal, n.message)
}

// activityOf says what Cluster API is busy with, since much of a rollout's time is spent there.
func activityOf(machines []clusterv1.Machine) string {
	var steps []string
	for _, machine := range machines {
		deleting := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineDeletingCondition)
		switch {
		case deleting != nil && deleting.Status == metav1.ConditionTrue:
			steps = append(steps, fmt.Sprintf("deleting %s (%s)", cmp.Or(machine.Status.NodeRef.Name, machine.Name), deleting.Reason))
		case !machine.Status.NodeRef.IsDefined():
			steps = append(steps, "creating Machine "+machine.Name)
		}
	}
	if len(steps) == 0 {
		return ""
	}
	return "Cluster API is " + strings.Join(steps, ", ")
}

type display interface {
	show(elapsed time.Duration, activity string, nodes []node)
}

func newDisplay(out io.Writer) display {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return &screen{out: out, size: func() (int, int) {
			// A terminal that does not know its size reports zeros.
			width, height, _ := term.GetSize(int(file.Fd()))
			return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
		}}
	}
	return &journal{out: out, last: map[string]entry{}}
}

// screen redraws one block of lines in place.
type screen struct {
	out   io.Writer
	size  func() (width, height int)
	drawn int
}

func (s *screen) show(elapsed time.Duration, activity string, nodes []node) {
	const barWidth = 10
	lines := []string{clockTime(elapsed) + "  " + activity}
	for _, n := range nodes {
		line := fmt.Sprintf("%-*s  %-10s", nameWidth(nodes), n.name, n.state)
		if n.state != inService {
			line += fmt.Sprintf("  [%-*s] %s", barWidth, strings.Repeat("#", n.percent()*barWidth/100), n.summary())
		}
		lines = append(lines, line)
		for _, volume := range n.status.Volumes {
			lines = append(lines, volumeLine(volume))
		}
	}

	// The cursor cannot find its way back over a line that has wrapped or scrolled away.
	width, height := s.size()
	lines = lines[:min(len(lines), max(1, height-1))]
	var frame strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA", s.drawn)
	}
	for _, line := range lines {
		fmt.Fprintf(&frame, "%.*s\x1b[K\n", width-1, line)
	}
	fmt.Fprint(s.out, frame.String(), "\x1b[J")
	s.drawn = len(lines)
}

func volumeLine(volume v1alpha1.VolumeStatus) string {
	detail := oneLine(volume.Message)
	if volume.State == v1alpha1.VolumeSyncing {
		detail = fmt.Sprintf("%d%% to %s", volume.Percent, volume.Target)
	}
	return fmt.Sprintf("    %-20s %-8s  %s", cmp.Or(strings.Join(volume.Claims, ","), volume.Resource), volume.State, detail)
}

// journal writes a line when a node's state or count of volumes changes, and now and then for lesser changes.
type journal struct {
	out      io.Writer
	activity string
	last     map[string]entry
}

type entry struct {
	node
	at time.Duration
}

func (j *journal) show(elapsed time.Duration, activity string, nodes []node) {
	const quietPeriod = 3 * time.Second
	if activity != j.activity && activity != "" {
		fmt.Fprintf(j.out, "%s  %s\n", clockTime(elapsed), activity)
	}
	j.activity = activity
	for _, n := range nodes {
		last := j.last[n.name]
		major := n.state != last.state || n.status.VolumesDone != last.status.VolumesDone
		minor := n.summary() != last.summary() && elapsed-last.at >= quietPeriod
		if n.state != inService && (major || minor) {
			fmt.Fprintf(j.out, "%s  %-*s  %-10s  %s\n", clockTime(elapsed), nameWidth(nodes), n.name, n.state, n.summary())
			j.last[n.name] = entry{n, elapsed}
		}
	}
}

func nameWidth(nodes []node) int {
	width := 0
	for _, n := range nodes {
		width = max(width, len(n.name))
	}
	return width
}

func clockTime(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
