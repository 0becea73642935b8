package evacuation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/clusterapi"
	"github.com/decant-project/decant/internal/text"
)

// Report says where one removal stands. Before the node is admitted, that is its preflight.
type Report struct {
	// Machine is unset for a maintenance.
	Machine clusterapi.Machine

	// Ready says that EvacuateSatellite would act on the node. If it is false, Blockers or Waits say why.
	Ready bool
	// NeedsSlot is false for a node that is dead, has no satellite, or is evacuated by the Piraeus operator.
	NeedsSlot bool
	// HoldsSlot says that the node has been admitted, and counts against the limit.
	HoldsSlot bool
	// Drained says that the node's pods have left already.
	Drained bool
	// Drainable says that the node's volumes are ready for its pods to leave.
	Drainable bool
	// Outages are the claims whose only replica stays on a node during its maintenance, or cannot leave it.
	Outages []string

	// Blockers have no Since.
	Blockers []v1alpha1.Blocker
	// Waits are the preflight's findings that pass by themselves.
	Waits    []string
	Warnings []string
	// AcceptedLosses are the volumes and snapshots that are given up by a person's wish.
	AcceptedLosses []string

	// Volumes are the unfinished ones, the blocked first.
	Volumes               []v1alpha1.VolumeStatus
	VolumesTotal          int
	VolumesLeft           int
	BytesTotal, BytesLeft int64

	// LastProgress is when the removal last took a step or a copy advanced, to within two minutes; zero before its first step.
	LastProgress time.Time
}

// Reports returns one report for each Machine, in the order in which they are to be served.
// They take in what has been done with the plan so far.
func (p *Plan) Reports() []Report {
	reports := make([]Report, 0, len(p.removals))
	for _, r := range p.removals {
		if r.maintenance == nil {
			reports = append(reports, p.report(r))
		}
	}
	return reports
}

// Recheck returns how soon the next plan should be made; 0 if nothing is under way and nothing is owed.
func (p *Plan) Recheck() time.Duration {
	// A node that is handed over waits for its requestor, whose word brings a pass.
	pending := len(p.bystanders) > 0 || slices.ContainsFunc(p.removals, func(r *removal) bool { return !r.at(MaintenanceHandedOver) }) ||
		slices.ContainsFunc(p.volumes, func(v *volume) bool { return !v.record.Empty() }) ||
		slices.ContainsFunc(p.hosts, (*host).departed)
	if !pending {
		return p.recheck
	}
	recheck := cmp.Or(p.recheck, recheckBlocked)
	if slices.ContainsFunc(p.bystanders, func(r *removal) bool { return r.at(MaintenanceReturning) }) {
		recheck = min(recheck, recheckReturning)
	}
	for _, r := range p.removals {
		switch found := r.findings(); {
		case slices.ContainsFunc(found, (*finding).blocks):
			recheck = min(recheck, recheckBlocked)
		case len(found) > 0:
			recheck = min(recheck, recheckSoon)
		}
	}
	return recheck
}

func (p *Plan) report(r *removal) Report {
	report := Report{
		Machine: r.machine, Ready: r.mayProceed(), NeedsSlot: r.needsSlot(), HoldsSlot: r.holdsSlot(), Drained: r.drained,
		AcceptedLosses: r.acceptedLosses, Warnings: r.warnings(p.now), LastProgress: p.lastProgress(r),
		Drainable: r.drainable || !r.progress.DrainReleased.IsZero(), Outages: r.outages(),
	}
	findings := r.findings()
	for _, t := range r.tasks {
		if t.outcome != nil && t.outcome.blocker != nil && !slices.Contains(findings, t.outcome.blocker) {
			findings = append(findings, t.outcome.blocker)
		}
		report.addTask(r, t)
	}
	for _, found := range findings {
		if found.blocks() {
			report.Blockers = append(report.Blockers, v1alpha1.Blocker{Reason: found.reason, Subject: found.subject, Message: r.phrase(found.subject, found.message)})
		} else {
			report.Waits = append(report.Waits, found.message)
		}
	}

	urgency := []v1alpha1.VolumeState{v1alpha1.VolumeBlocked, v1alpha1.VolumeSyncing, v1alpha1.VolumeWaiting, v1alpha1.VolumeRemoving}
	slices.SortStableFunc(report.Volumes, func(a, b v1alpha1.VolumeStatus) int {
		return cmp.Compare(slices.Index(urgency, a.State), slices.Index(urgency, b.State))
	})
	return report
}

// phrase fits a remedy to the subject. A maintenance has no Machine on which to accept a loss.
func (r *removal) phrase(subject, message string) string {
	if r.maintenance == nil {
		return message
	}
	return strings.Replace(message, orAccept(subject), "or withdraw the request", 1)
}

// lastProgress goes by the stored times, so that a restart does not hide a stall.
func (p *Plan) lastProgress(r *removal) time.Time {
	times := []time.Time{r.progress.Admitted, r.progress.DrainReleased, r.progress.Dead}
	for _, t := range r.tasks {
		move := t.record.Move
		if t.copying() && t.copied() != move.Percent {
			return p.now
		}
		departure, _ := t.record.Departure(r.uid())
		times = append(times, departure.Since, departure.Retired, lastAdvance(move), t.record.Shipment.Since)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// Owed counts the replicas and tiebreakers that removals have left volumes short of. A replica is owed until its
// copy is complete. Nothing is known if the plan could not read the cluster's records, as on the wrong LINSTOR.
func (p *Plan) Owed() (replicas, tiebreakers int, known bool) {
	if p.obstacle != nil {
		return 0, 0, false
	}
	for _, v := range p.volumes {
		if v.lockedBy.blocks() {
			return 0, 0, false
		}
		if !v.doomed() && !v.discarded {
			replicas += max(v.record.Wanted-len(v.filled()), 0)
		}
		if v.record.Tiebreaker.Owed && p.lacksTiebreaker(v) {
			tiebreakers++
		}
	}
	return replicas, tiebreakers, true
}

func (r *removal) warnings(now time.Time) []string {
	var warnings []string
	if r.inDoubt && !r.lossesDue {
		warnings = append(warnings, fmt.Sprintf("accepted losses take effect at %s, unless the trouble with LINSTOR passes by then",
			r.doubtEnds(now).Format(time.RFC3339)))
	}
	if r.progressErr != nil && r.obstacle == nil {
		warnings = append(warnings, r.progressErr.Error())
	}
	if r.host != nil && r.host.closureErr != nil && r.obstacle == nil {
		warnings = append(warnings, r.host.closureErr.Error())
	}
	for _, entry := range r.accepted.unmatched(r.tasks) {
		warnings = append(warnings, fmt.Sprintf("%s lists %q, which is nothing on this node", v1alpha1.AcceptDataLossAnnotation, text.Line(entry, 120)))
	}
	for _, t := range r.tasks {
		if t.outcome != nil {
			warnings = append(warnings, t.outcome.warnings...)
		}
		if here := r.diskOf(t.volume); !t.stays && r.at(MaintenanceHandedOver) && here != nil && here.Used() {
			warnings = append(warnings, fmt.Sprintf("%s is whole elsewhere, but its replica on %s stays, since it is in use", t.label(), r.nodeName()))
		}
		if t.stays && t.obstacle == nil && isSole(r, t.volume) {
			warnings = append(warnings, fmt.Sprintf("%s is unavailable while %s is down", t.label(), r.nodeName()))
		} else if t.stays && r.at(MaintenanceHandedOver) && r.host.Online() && checkAbsence(r, t.volume) != nil {
			warnings = append(warnings, fmt.Sprintf("%s can no longer do without %s, as another node has failed since; keep this one up if you can", t.label(), r.nodeName()))
		}
	}
	return warnings
}

func (report *Report) addTask(r *removal, t *task) {
	_, departed := t.record.Departure(r.uid())
	hadDisk := !t.stays && (departed || r.diskOf(t.volume) != nil)
	now := t.standing(hadDisk)
	if hadDisk {
		report.VolumesTotal++
		report.BytesTotal += t.data()
	}
	if now.done {
		return
	}

	status := v1alpha1.VolumeStatus{Resource: t.Name, Claims: t.claimNames(), Bytes: t.data(), State: now.state, Message: r.phrase(t.label(), now.message)}
	if target := cmp.Or(t.target.Node, t.refill.Node); target != nil {
		status.Target = target.Name
	}
	if move := t.record.Move; move.Open() && (move.From == r.satellite() || move.From == "") {
		status.Target, status.Percent = move.To, int32(t.copied())
	}
	report.Volumes = append(report.Volumes, status)
	// What remains of a volume that has moved is tidying, and must not set the count back.
	if moved := r.diskOf(t.volume) == nil && len(t.live()) >= t.wanted() && !t.copying(); hadDisk && !moved {
		report.VolumesLeft++
		if now.state != v1alpha1.VolumeRemoving {
			report.BytesLeft += t.data() - t.data()/100*int64(status.Percent)
		}
	}
}

// standing is a task's outcome, or what the preflight knows of it if the node has not been admitted.
func (t *task) standing(hadDisk bool) outcome {
	found := t.findings()
	switch {
	case t.outcome != nil:
		return *t.outcome
	case len(found) > 0:
		return found[0].outcome()
	case hadDisk:
		return waiting(0, "waiting for the node's turn")
	default:
		return finishedOutcome()
	}
}
