package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decant-project/decant/internal/preview"
	"github.com/decant-project/decant/internal/text"
)

func (r *planReport) render(p *page) {
	r.renderVerdict(p)
	p.warnings(r.Warnings)
	for _, turn := range r.AlsoLeaving {
		note := fmt.Sprintf("%s is being removed too, which this plan allows for", turn.Node)
		if len(turn.Blockers) > 0 {
			note = fmt.Sprintf("%s is being removed too, and is blocked; see: kubectl decant status %s", turn.Node, turn.Node)
		}
		p.labelled(plain, "Note:", note)
	}
	for _, turn := range r.Nodes {
		renderFindings(p, turn)
	}
	for i, turn := range r.Nodes {
		title := turn.Node
		if r.Rollout != nil {
			title = fmt.Sprintf("%d. %s", i+1, turn.Node)
		}
		renderTurn(p, title, turn)
	}
	if len(r.Restores) > 0 {
		p.gap()
		p.labelled(bold, "Owed replicas", "that are given back on the way")
		p.indented(func() { renderVolumes(p, r.Restores) })
	}
}

func (r *planReport) renderVerdict(p *page) {
	var subject string
	if rollout := r.Rollout; rollout != nil {
		subject = fmt.Sprintf("the rollout of %s in Cluster %s/%s (%s, maxSurge %d, maxUnavailable %d)", rollout.MachineDeployment,
			r.Namespace, r.Cluster, text.Count(len(r.Nodes), "node"), rollout.MaxSurge, rollout.MaxUnavailable)
	} else {
		subject = fmt.Sprintf("node %s of Cluster %s/%s", r.Nodes[0].Node, r.Namespace, r.Cluster)
	}
	if r.Maintenance {
		subject = "the maintenance of " + subject
	}
	switch r.Verdict {
	case verdictBlocked:
		p.labelled(red, "Blocked:", subject)
	case verdictWaiting:
		p.labelled(yellow, "Has to wait:", subject)
	default:
		p.labelled(green, "Can go:", subject)
	}

	var pods []string
	for _, turn := range r.Nodes {
		pods = append(pods, turn.Pods...)
	}
	slices.Sort(pods)
	p.line(fmt.Sprintf("%s to copy, %s to restart", size(r.BytesToCopy), text.Count(len(slices.Compact(pods)), "pod")))

	for _, summary := range []struct {
		fate  preview.Fate
		label string
	}{
		{preview.Delete, "Deleted, not copied:"},
		{preview.Abandon, "Given up:"},
		{preview.Short, "Left a replica short:"},
	} {
		subjects := r.volumesWhere(func(v preview.Volume) bool { return v.Fate == summary.fate })
		if subjects = append(subjects, r.snapshotsWith(summary.fate)...); len(subjects) > 0 {
			p.labelled(yellow, summary.label, strings.Join(subjects, ", "))
		}
	}
}

func (r *planReport) snapshotsWith(fate preview.Fate) []string {
	var found []string
	for _, turn := range r.Nodes {
		for _, v := range turn.Volumes {
			for _, snapshot := range v.Snapshots {
				if snapshot.Fate == fate {
					found = append(found, snapshotSubject(v, snapshot))
				}
			}
		}
	}
	return found
}

func snapshotSubject(v preview.Volume, snapshot preview.Snapshot) string {
	return v.Resource + "@" + snapshot.Name
}

func renderFindings(p *page, turn preview.Turn) {
	if verdictOf(turn) == verdictCanGo {
		return
	}
	p.gap()
	p.labelled(bold, "In the way of "+turn.Node, "")
	p.indented(func() {
		for _, blocker := range turn.Blockers {
			p.labelled(red, string(blocker.Reason)+":", blocker.Message)
		}
		for _, wait := range turn.Waits {
			p.labelled(yellow, "Waiting:", wait)
		}
	})
}

func renderTurn(p *page, title string, turn preview.Turn) {
	details := []string{"Machine " + turn.Machine}
	if turn.Machine == "" {
		details[0] = "for maintenance"
	}
	if turn.Deleting {
		details = append(details, "deleted already")
	}
	if turn.Dead {
		details = append(details, "dead")
	}
	if len(turn.Joined) > 0 {
		details = append(details, "with "+text.List(turn.Joined)+" joined")
	}
	p.gap()
	p.labelled(bold, title, "("+strings.Join(details, ", ")+")")
	p.indented(func() {
		if len(turn.Volumes) == 0 {
			p.line("No volume has data here.")
		} else {
			renderVolumes(p, turn.Volumes)
		}
		if len(turn.Pods) > 0 {
			p.labelled(plain, "Restarts:", strings.Join(turn.Pods, ", "))
		}
		renderVirtualMachines(p, turn.VirtualMachines)
		p.warnings(turn.Warnings)
	})
}

func renderVolumes(p *page, volumes []preview.Volume) {
	const fateColumn = 2
	var rows []row
	for _, v := range volumes {
		if v.Fate != "" {
			rows = append(rows, row{color: fateColor(v.Fate), cells: []string{
				v.String(), size(v.Bytes), string(v.Fate), cmp.Or(v.Target, "-"), volumeNote(v),
			}})
		}
		for _, snapshot := range v.Snapshots {
			rows = append(rows, row{color: fateColor(snapshot.Fate), cells: []string{
				snapshotSubject(v, snapshot), "-", string(snapshot.Fate), cmp.Or(snapshot.Target, "-"), snapshotNote(snapshot),
			}})
		}
	}
	blocked, others := filter(rows, func(r row) bool { return r.color == red }), filter(rows, func(r row) bool { return r.color != red })
	p.table(fateColumn, slices.Concat(header("VOLUME", "DATA", "FATE", "TARGET", "NOTE"), blocked, others))
}

func fateColor(fate preview.Fate) color {
	switch fate {
	case preview.Blocked:
		return red
	case preview.Copy, preview.Drop, preview.Keep:
		return plain
	default:
		return yellow
	}
}

func volumeNote(v preview.Volume) string {
	switch {
	case v.Fate == preview.Delete:
		return "its data is not kept"
	case v.Fate == preview.Abandon:
		return "its loss was accepted"
	case v.Fate == preview.Short:
		return fmt.Sprintf("left with %d of %d replicas", len(v.GoodCopies), v.Wanted)
	case v.Fate == preview.Keep && len(v.GoodCopies) == 0:
		return "unavailable while the node is down"
	case v.Fate == preview.Keep:
		return "available on " + text.List(v.GoodCopies)
	case v.Fate == preview.Drop:
		return "whole on " + text.List(v.GoodCopies)
	case v.Fate == preview.Copy && v.BytesToCopy < v.Bytes:
		return size(v.BytesToCopy) + " still to copy"
	case v.AffinityChanges:
		return "its PV's affinity changes"
	default:
		return ""
	}
}

func snapshotNote(snapshot preview.Snapshot) string {
	if snapshot.Fate == preview.Drop {
		return "another node keeps a copy"
	}
	return "the snapshot's last copy"
}
