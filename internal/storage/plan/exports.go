package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/nodes"
	"github.com/decant-project/decant/internal/state"
)

// linstor-csi's NFS server gives up its exports when its Node is cordoned, and DRBD Reactor on any other schedulable node
// that has the resource takes them over. So the cordon is all that decant has to do, once there is such a node.

// takeoverTimeout outlasts the stop of an NFS server and the unmounting of its filesystems.
const takeoverTimeout = 2 * time.Minute

func exportsFrom(o *Preflight, v *state.Volume) bool {
	here := v.On(o.Satellite())
	return v.Exported() && here != nil && here.Used()
}

func hasTaker(o *Preflight, v *state.Volume) bool {
	return slices.ContainsFunc(v.Replicas, func(r *linstor.Replica) bool {
		h := v.Hosts[r.Node]
		return h != o.Host && h.Counts() && nodes.Schedulable(h.Kube) && !r.Deleting() && r.LinkedTo(v.On(o.Satellite()))
	})
}

// CordonStopsExport reports whether a cordon would now leave an export with no server, until a copy has been begun.
func (o *Preflight) CordonStopsExport() bool { return slices.ContainsFunc(o.Tasks, o.cordonStops) }

func (o *Preflight) cordonStops(t *Task) bool {
	return !o.Dead && !o.Partial() && (!o.Returns || !t.Stays) &&
		exportsFrom(o, t.Volume) && !hasTaker(o, t.Volume) && !t.Doomed() && t.Action != ActionDelete && !o.GivesUp(t.Volume)
}

// exportHeld says why an export is still on a node; nil if the cordon that is to come will move it.
// A blocker has the given reason, and its message that ending.
func (p *Plan) exportHeld(o *Preflight, v *state.Volume, reason v1alpha1.BlockerReason, ending string) *state.Finding {
	held := func(remedy string) *state.Finding {
		return state.Blocked(reason, v.Label(), "%s is in use on %s for its NFS export%s%s", v.Label(), o.NodeName, remedy, ending)
	}
	copyComing := !o.keepsReplica(v) && o.LiveOf(v) != nil && len(v.Good(o.Satellite())) < v.Wanted() && !o.DrainOver()
	switch cordoned := o.Node != nil && o.Node.Spec.Unschedulable; {
	case o.Schedulable && !cordoned:
		return held(", which moves only off a cordoned node; have the request cordon it")
	case !hasTaker(o, v) && !copyComing:
		return held(", and no other schedulable node has a replica to take that over; uncordon one that has")
	case o.Node != nil && !cordoned:
		return nil
	case cordoned && p.Now.Sub(cmp.Or(nodes.CordonedAt(o.Node), p.Now)) < takeoverTimeout:
		return state.Wait(v.Label(), "waiting for another node to take over the NFS export of %s from %s", v.Label(), o.NodeName)
	}
	return held(fmt.Sprintf(", although a cordon should have moved that; delete the NFS server pod on %s", o.NodeName))
}
