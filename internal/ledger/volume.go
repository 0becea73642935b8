package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/linstor"
)

// Properties of a resource definition.
const (
	// VolumeProp holds a Volume.
	VolumeProp = "Aux/decant/volume"
	// ForgiveProp is set to true by a person, to cancel what is owed to a volume.
	ForgiveProp = "Aux/decant/forgive"
)

// maxReplicas is DRBD's limit on the nodes of one resource.
const maxReplicas = 32

// maxPropLen is the longest value that LINSTOR stores. To stay within it, a record gives up its oldest refusals' reasons.
const maxPropLen = 4096

// Volume is the work in progress on one resource definition, and what is owed to it.
type Volume struct {
	versioned
	// UUID is the definition's. A snapshot copies properties to the volumes that are restored from it.
	UUID string `json:"uuid"`
	// Cluster is NAMESPACE/NAME of the Cluster that the work is for. Several may share one LINSTOR.
	Cluster string `json:"cluster"`
	// Wanted is the number of diskful replicas before the first was added. While it is set, LINSTOR's balancer is off.
	Wanted int `json:"wanted,omitempty"`
	// Balancer is the definition's own balancer setting from before.
	Balancer   string      `json:"balancer,omitempty"`
	Departures []Departure `json:"departures,omitempty"`
	Move       Move        `json:"move,omitzero"`
	// Others are the moves that run beside Move, each from another node.
	Others     []Move     `json:"others,omitempty"`
	Rate       Rate       `json:"rate,omitzero"`
	Shipment   Shipment   `json:"shipment,omitzero"`
	Tiebreaker Tiebreaker `json:"tiebreaker,omitzero"`
	Refusals   []Refusal  `json:"refusals,omitempty"`
	Stall      Stall      `json:"stall,omitzero"`
	// Dense says that a copy has allocated more than its source has, so that the next is planned at the volume's whole size.
	Dense bool `json:"dense,omitempty"`
	// Port is the definition's own preferred port, while decant has set another.
	Port int `json:"port,omitempty"`
}

// Stall tracks an order that LINSTOR has taken and not finished.
type Stall struct {
	Node string `json:"node"`
	// Since is when it was found, or last retried.
	Since time.Time `json:"since"`
	// Retries is how often it has been set going again.
	Retries int `json:"retries,omitempty"`
}

// PodState is where a volume's pod was when its node was admitted.
type PodState string

// A volume with neither state has no pod to follow.
const (
	PodRunning PodState = "Running"
	PodPending PodState = "Pending"
)

// Departure ties a volume to a Machine that is leaving, until that Machine is let go; or to a maintenance, until it is over.
type Departure struct {
	// Machine is the UID of the Machine, or of the maintenance.
	Machine types.UID `json:"machine"`
	// Node is the satellite, if that comes back. A replica that could not be removed before then is one too many.
	Node  string    `json:"node,omitempty"`
	Since time.Time `json:"since"`
	// Pod outlives the pod, which does not exist between its eviction and its replacement.
	Pod PodState `json:"pod,omitempty"`
	// Left is when the pod of a local-only volume was first seen to have left.
	Left time.Time `json:"left,omitzero"`
	// Followed says that the wait for the pod is over, and Remote that an event has told of a pod which is not with its data.
	Followed bool `json:"followed,omitempty"`
	Remote   bool `json:"remote,omitempty"`
	// Spare is since when the volume has had a replica to spare without a move of decant's, with those on SpareOn to rely on.
	Spare   time.Time `json:"spare,omitzero"`
	SpareOn string    `json:"spareOn,omitempty"`
	// Retired is when the Machine's replica stopped counting and became due for removal.
	Retired time.Time `json:"retired,omitzero"`
	// Proven says that it was retired on proof. The first release went by UpToDate alone.
	Proven bool `json:"proven,omitempty"`
	// Successor is the node that has received its replacement, for a maintenance.
	Successor string `json:"successor,omitempty"`
	// Floor is how many copies are enough for that removal while no node can take another; 0 means all.
	Floor int `json:"floor,omitempty"`
	// Tried is the node that has received a trial shipment.
	Tried string `json:"tried,omitempty"`
}

// Move is a copy that is under way.
type Move struct {
	// From is the node whose replica it replaces; empty if it restores a missing one.
	From  string    `json:"from,omitempty"`
	To    string    `json:"to"`
	Pool  string    `json:"pool"`
	Since time.Time `json:"since"`
	// Blind says that no replica has been known to be current since the move began, or since its target lost its sources.
	Blind bool `json:"blind,omitempty"`
	// Behind lists the holders that were not proven when another last was.
	Behind string `json:"behind,omitempty"`
	// Staged says that the target is made without a disk, and gets one when it is connected.
	Staged bool `json:"staged,omitempty"`
	// Held says that the order for its disk waits until other copies have given up some of their bandwidth.
	Held bool `json:"held,omitempty"`
	// QuorumOff says that decant keeps LINSTOR from turning the volume's quorum on, until the target is proven and no holder is in maintenance.
	QuorumOff bool `json:"quorumOff,omitempty"`
	// Up is when the target was first seen running with its disk.
	Up time.Time `json:"up,omitzero"`
	// Proven says that the target has been seen to hold the current data, so that proof may start from it.
	Proven bool `json:"proven,omitempty"`
	// Used says that a pod has had the volume on the target since that was up.
	Used bool `json:"used,omitempty"`
	// Percent was reached at Advanced. A staged target's first advance is the order for its disk.
	Percent  float64   `json:"percent,omitempty"`
	Advanced time.Time `json:"advanced,omitzero"`
	// Orphaned says that the copy has no source. That time does not count as a stall.
	Orphaned bool `json:"orphaned,omitempty"`
	// Troubled is since when the target has looked broken.
	Troubled time.Time `json:"troubled,omitzero"`
	// Failure is why the target was given up. What it left is removed next.
	Failure string `json:"failure,omitempty"`
}

// Open reports whether there is a move.
func (m Move) Open() bool { return m.To != "" }

// LastAdvance is when the move was last seen to advance, or began.
func (m Move) LastAdvance() time.Time { return cmp.Or(m.Advanced, m.Since) }

// Moves returns all that are open.
func (v Volume) Moves() []Move {
	return slices.DeleteFunc(append([]Move{v.Move}, v.Others...), func(m Move) bool { return !m.Open() })
}

// Facing returns v with the first move that matches as its Move, or with none.
func (v Volume) Facing(match func(Move) bool) Volume {
	v.Move, v.Others = Move{}, v.Moves()
	if i := slices.IndexFunc(v.Others, match); i >= 0 {
		v.Move = v.Others[i]
		v.Others = slices.Delete(v.Others, i, i+1)
	}
	if len(v.Others) == 0 {
		v.Others = nil
	}
	return v
}

// Awaiting returns v with the move that a write which is still under way may add.
func (v Volume) Awaiting(next Volume) Volume {
	if !next.Move.Open() {
		return v
	}
	v = v.Facing(func(m Move) bool { return m.To == next.Move.To })
	v.Move = cmp.Or(v.Move, next.Move)
	v.Move.Held = next.Move.Held
	return v
}

func (v Volume) keepsQuorumOff() bool {
	return slices.ContainsFunc(v.Moves(), func(m Move) bool { return m.QuorumOff })
}

// Shipment is the one snapshot that a volume may have on its way.
type Shipment struct {
	Snapshot string    `json:"snapshot"`
	From     string    `json:"from"`
	To       string    `json:"to"`
	Pool     string    `json:"pool"`
	Since    time.Time `json:"since"`
	// Failure is why the last attempt was given up.
	Failure string `json:"failure,omitempty"`
	// Stage is empty in a record from before there were guards. That shipment was ordered without one.
	Stage ShipmentStage `json:"stage,omitempty"`
	// Trial says that the guard is an empty volume, which is sent only to see whether shipping works.
	Trial bool `json:"trial,omitempty"`
	// Arrived says that the guard is being removed because the snapshot has reached its receiver.
	Arrived bool `json:"arrived,omitempty"`
	// Balancer is the guard's own balancer setting, as it came with the snapshot.
	Balancer string `json:"balancer,omitempty"`
}

// ShipmentStage is how far a shipment has come.
type ShipmentStage string

// The stages, in their order. A failure leads from ShipmentSent back to ShipmentGuarded.
const (
	// ShipmentGuarding: the guard is being made, and whatever exists of it may be empty.
	ShipmentGuarding ShipmentStage = "Guarding"
	// ShipmentGuarded: the guard holds the snapshot's data.
	ShipmentGuarded ShipmentStage = "Guarded"
	// ShipmentSent: LINSTOR may have been told to ship.
	ShipmentSent ShipmentStage = "Sent"
	// ShipmentClosing: the guard is no longer needed, and is being removed.
	ShipmentClosing ShipmentStage = "Closing"
	// ShipmentLost: the snapshot is gone, and only the record tells.
	ShipmentLost ShipmentStage = "Lost"
)

// Open reports whether there is a shipment.
func (s Shipment) Open() bool { return s.Snapshot != "" }

// Decisive reports whether it is up to the shipment what becomes of its snapshot.
func (s Shipment) Decisive() bool { return s.Open() && !s.Trial && s.Stage != ShipmentClosing }

// Tiebreaker tracks a volume's claim to a diskless vote.
type Tiebreaker struct {
	// Owed says that the volume had such a vote, and must end with one if its replica count is even.
	Owed bool `json:"owed,omitempty"`
	// To is the node on which one is being made.
	To string `json:"to,omitempty"`
	// Converting says that LINSTOR was asked to turn our diskless replica there into the tiebreaker.
	Converting bool `json:"converting,omitempty"`
}

// Refusal keeps a volume away from a node that has failed it.
type Refusal struct {
	Node   string    `json:"node"`
	Reason string    `json:"reason"`
	Count  int       `json:"count"`
	Until  time.Time `json:"until"`
}

// ReadVolume returns the record on a definition; the zero value if it has none or it cannot be read.
func ReadVolume(definition *linstor.Definition) (Volume, error) {
	raw, ok := definition.Props[VolumeProp]
	if !ok {
		return Volume{}, nil
	}
	record, err := decode[Volume](raw, volumeFormat)
	if err == nil {
		err = record.check()
	}
	if err != nil {
		return Volume{}, fmt.Errorf("property %s of %s is %w", VolumeProp, definition.Name, err)
	}
	return record.Facing(Move.Open), nil
}

func (v Volume) check() error {
	switch {
	case v.UUID == "" || v.Cluster == "":
		return errors.New("damaged: no UUID or no cluster")
	case v.Wanted < 0 || v.Wanted > maxReplicas:
		return fmt.Errorf("damaged: %d replicas wanted", v.Wanted)
	case v.Wanted == 0 && (len(v.Moves()) > 0 || len(v.Departures) > 0):
		return errors.New("damaged: no replica count")
	case slices.ContainsFunc(v.Departures, func(d Departure) bool { return d.Floor < 0 }):
		return errors.New("damaged: a negative floor")
	}
	return nil
}

// Empty reports whether nothing is under way and nothing is owed.
func (v Volume) Empty() bool {
	return v.Wanted == 0 && v.Port == 0 && !v.Tiebreaker.Owed && !v.Shipment.Open()
}

// Change stores v on a definition in place of its present record. The balancer, quorum and rate settings go with it,
// so that they cannot disagree.
func (v Volume) Change(definition *linstor.Definition) linstor.PropChange {
	change := linstor.PropChange{Set: linstor.Props{}}
	stored, _ := ReadVolume(definition) // a damaged record is overwritten as if there were none
	switch {
	case stored.Wanted == 0 && v.Wanted > 0:
		v.Balancer = definition.Props[linstor.BalancerProp]
		change.Set[linstor.BalancerProp] = "false"
	case stored.Wanted > 0 && v.Wanted == 0:
		v.Balancer = ""
		putBack(&change, definition.Props, linstor.BalancerProp, "false", stored.Balancer)
	default:
		v.Balancer = stored.Balancer
	}

	switch {
	case v.keepsQuorumOff() && !stored.keepsQuorumOff():
		change.Set[linstor.QuorumProp] = "off"
	case !v.keepsQuorumOff() && stored.keepsQuorumOff() && definition.Props[linstor.QuorumProp] == "off":
		change.Delete = append(change.Delete, linstor.QuorumProp)
	}

	if len(v.Moves()) == 0 {
		v.Rate = Rate{}
	}
	v.Rate.replace(stored.Rate, definition.Props, &change)

	if v.Empty() {
		change.Delete = append(change.Delete, VolumeProp)
		return change
	}
	v.Format, v.UUID, v.Refusals = volumeFormat, definition.UUID, slices.Clone(v.Refusals)
	for i := 0; i < len(v.Refusals) && len(encode(v)) > maxPropLen; i++ {
		v.Refusals[i].Reason = "it has just failed"
	}
	change.Set[VolumeProp] = encode(v)
	return change
}

// Departure returns the entry of a Machine.
func (v Volume) Departure(machine types.UID) (Departure, bool) {
	for _, departure := range v.Departures {
		if departure.Machine == machine {
			return departure, true
		}
	}
	return Departure{}, false
}

// WithDeparture returns v with that entry added or replaced.
func (v Volume) WithDeparture(departure Departure) Volume {
	others := slices.DeleteFunc(slices.Clone(v.Departures), func(d Departure) bool { return d.Machine == departure.Machine })
	others = append(others, departure)
	v.Departures = others
	return v
}

const (
	// maxRefusals keeps the record small.
	maxRefusals  = 6
	firstBackoff = 30 * time.Second
	maxBackoff   = 32 * time.Minute
)

// WithRefusal returns v with a node put aside, for twice as long as the last time.
func (v Volume) WithRefusal(node, reason string, now time.Time) Volume {
	count := 1
	for _, refusal := range v.Refusals {
		if refusal.Node == node || len(v.Refusals) >= maxRefusals {
			count = max(count, min(refusal.Count, 16)+1)
		}
	}
	refusals := slices.DeleteFunc(slices.Clone(v.Refusals), func(r Refusal) bool { return r.Node == node })
	refusals = append(refusals, Refusal{
		Node: node, Reason: reason, Count: count, Until: now.Add(min(firstBackoff<<(count-1), maxBackoff)),
	})
	v.Refusals = refusals[max(len(refusals)-maxRefusals, 0):]
	return v
}

// Refused returns why a node may not be tried now. When many have just failed, the cause is hardly
// the node, and none may be tried.
func (v Volume) Refused(node string, now time.Time) (string, bool) {
	current := 0
	for _, refusal := range v.Refusals {
		if !now.Before(refusal.Until) {
			continue
		}
		if refusal.Node == node {
			return refusal.Reason, true
		}
		current++
	}
	if current >= maxRefusals {
		return "too many other nodes have just failed", true
	}
	return "", false
}
