package evacuation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/background"
	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/placement"
)

// observation is one look at a cluster. It has every node, but only the volumes in play:
// those on a leaving node, and those that carry a record.
type observation struct {
	request Request
	// now is from before the first read, and readAt from after the last.
	now, readAt time.Time

	version    *version.Version
	controller linstor.Props
	// keyLocked says that no encrypted replica can be made.
	keyLocked bool
	// wrongLinstor says that this LINSTOR has none of the cluster's volumes or, if there are none, of its nodes.
	wrongLinstor bool

	// jobs are the calls of earlier passes that were still running before the first read.
	jobs map[string]background.Job
	// driverCache is how long the CSI driver may act on an old view of the replicas.
	driverCache time.Duration

	workload
	hosts      []*host
	hostByName map[string]*host
	removals   []*removal
	// bystanders are the maintenances that are requested or returning.
	bystanders []*removal
	volumes    []*volume // the largest first
}

// observer reads. Any failure fails the whole observation: what is unknown must not look empty.
type observer struct {
	kube       client.Client
	storage    *linstor.Client // nil if the policy says that there is no LINSTOR
	background *background.Pass
	// parallel is how many satellites are asked at once.
	parallel int
}

func (o observer) observe(ctx context.Context, request Request, now time.Time) (*observation, error) {
	seen := &observation{request: request, now: now.UTC(), jobs: o.background.Running(), hostByName: map[string]*host{}}
	var recorded []string
	if o.storage != nil {
		nodes, err := o.storage.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		seen.addHosts(nodes)
		if recorded, err = o.storage.DefinitionNames(ctx, ledger.VolumeProp); err != nil {
			return nil, err
		}
	}
	closed := slices.ContainsFunc(seen.hosts, func(h *host) bool { return h.closure != nil || h.closureErr != nil })
	if len(request.Removals)+len(request.Maintenances) == 0 && len(recorded) == 0 && !closed && !request.survey {
		return seen, nil
	}

	if err := o.readNodes(ctx, seen); err != nil {
		return nil, err
	}
	seen.matchMachines()
	seen.matchMaintenances()
	if err := o.readPVs(ctx, seen); err != nil {
		return nil, err
	}
	if o.storage == nil {
		return seen, nil
	}
	if err := o.readStorage(ctx, seen, recorded); err != nil {
		return nil, err
	}
	if err := o.readUsers(ctx, seen); err != nil {
		return nil, err
	}
	if err := o.readDriverCache(ctx, seen); err != nil {
		return nil, err
	}
	seen.forgetOtherPVs()
	return seen, o.readLeavingNodes(ctx, seen)
}

func (o observer) readStorage(ctx context.Context, seen *observation, recorded []string) (err error) {
	if seen.version, err = o.storage.Version(ctx); err != nil {
		return err
	}
	if seen.controller, err = o.storage.ControllerProps(ctx); err != nil {
		return err
	}
	if err := o.readPools(ctx, seen); err != nil {
		return err
	}

	stored, err := o.resourcesOnLeavingHosts(ctx, seen)
	if err != nil {
		return err
	}
	if err := o.readVolumes(ctx, seen, stored, recorded); err != nil {
		return err
	}
	if err := o.readGuards(ctx, seen); err != nil {
		return err
	}
	if err := o.readNeighbours(ctx, seen); err != nil {
		return err
	}
	if err := o.readRefusals(ctx, seen); err != nil {
		return err
	}

	return o.checkIdentity(ctx, seen)
}

// checkIdentity makes sure that a node which seems to have nothing is not being looked for in the wrong place.
func (o observer) checkIdentity(ctx context.Context, seen *observation) error {
	// A volume whose only node was declared lost has no replica, but its record shows whose LINSTOR this is.
	known := slices.ContainsFunc(seen.volumes, func(v *volume) bool {
		return v.record.Wanted > 0 && len(seen.hosts) > 0 || len(v.replicas) > 0 && len(seen.pvs[linstor.Key(v.Name)]) > 0
	})
	if known || len(seen.removals)+len(seen.bystanders) == 0 && !seen.request.survey {
		return nil
	}
	if len(seen.pvs) == 0 {
		seen.wrongLinstor = len(seen.csiNodeIDs) > 0 && !slices.ContainsFunc(seen.hosts, func(h *host) bool { return h.kube != nil })
		return nil
	}
	replicas, err := o.storage.SomeReplicasOf(ctx, slices.Sorted(maps.Keys(seen.pvs)))
	seen.wrongLinstor = len(replicas) == 0
	for _, replica := range replicas {
		if seen.hostByName[replica.Node] == nil {
			return unlistedNode(replica.Node)
		}
	}
	return err
}

// resourcesOnLeavingHosts returns the resources that have a replica or a snapshot on them.
func (o observer) resourcesOnLeavingHosts(ctx context.Context, seen *observation) (onLeavingHosts, error) {
	var nodes []string
	concerned := map[*host]bool{}
	for _, r := range slices.Concat(seen.removals, seen.bystanders) {
		concerned[cmp.Or(r.host, r.successor)] = true
	}
	for _, h := range seen.hosts {
		if concerned[h] || h.departed() {
			nodes = append(nodes, h.Name)
		}
	}
	replicas, err := o.storage.ReplicasOn(ctx, nodes...)
	if err != nil {
		return onLeavingHosts{}, err
	}
	snapshots, err := o.storage.SnapshotsOn(ctx, nodes...)
	return onLeavingHosts{replicas: replicas, snapshots: snapshots}, err
}

type onLeavingHosts struct {
	replicas  []*linstor.Replica
	snapshots []*linstor.Snapshot
}

func (o observer) readVolumes(ctx context.Context, seen *observation, stored onLeavingHosts, recorded []string) error {
	names := slices.Clone(recorded)
	for _, replica := range stored.replicas {
		names = append(names, replica.Resource)
	}
	for _, snapshot := range stored.snapshots {
		names = append(names, snapshot.Resource)
	}

	definitions, err := o.storage.Definitions(ctx, names...)
	if err != nil {
		return err
	}
	groupNames := make([]string, 0, len(definitions))
	for _, definition := range definitions {
		groupNames = append(groupNames, definition.Group)
	}
	groups, err := o.storage.Groups(ctx, groupNames...)
	if err != nil {
		return err
	}
	snapshots, err := o.storage.SnapshotsOf(ctx, names...)
	if err != nil {
		return err
	}
	replicas, err := o.storage.ReplicasOf(ctx, names...)
	if err != nil {
		return err
	}
	if err := seen.addVolumes(definitions, groups, replicas, snapshots); err != nil {
		return err
	}
	return seen.checkComplete(stored)
}

// readNeighbours finds the nodes that not_place_with_rsc excludes. Few groups have that rule.
func (o observer) readNeighbours(ctx context.Context, seen *observation) (err error) {
	var all []string
	if slices.ContainsFunc(seen.volumes, func(v *volume) bool { return v.group.NotWithRegex != "" }) {
		if all, err = o.storage.DefinitionNames(ctx); err != nil {
			return err
		}
	}
	byGroup := map[*linstor.Group][]*linstor.Replica{}
	for _, v := range seen.volumes {
		var shunned []string
		if shunned, v.ruleErr = placement.Shunned(v.group, all); len(shunned) == 0 {
			continue
		}
		if _, read := byGroup[v.group]; !read {
			if byGroup[v.group], err = o.storage.ReplicasOf(ctx, shunned...); err != nil {
				return err
			}
		}
		v.neighbours = map[string]string{}
		for _, replica := range byGroup[v.group] {
			if replica.Resource != v.Name && !replica.Deleting() {
				v.neighbours[replica.Node] = replica.Resource
			}
		}
	}
	return nil
}

// errInconsistent is an answer that contradicts an earlier one. Either something was just made or deleted,
// or a list was cut short; in both cases the only safe thing is to look again.
var errInconsistent = errors.New("LINSTOR's answers do not agree")

func unlistedNode(name string) error {
	return fmt.Errorf("%w: it does not list node %s", errInconsistent, name)
}

func (seen *observation) addVolumes(
	definitions []*linstor.Definition, groups []*linstor.Group, replicas []*linstor.Replica, snapshots []*linstor.Snapshot,
) error {
	groupByName := make(map[string]*linstor.Group, len(groups))
	for _, group := range groups {
		groupByName[linstor.Key(group.Name)] = group
	}
	byName := make(map[string]*volume, len(definitions))
	for _, definition := range definitions {
		v := &volume{Definition: definition, group: groupByName[linstor.Key(definition.Group)], hosts: seen.hostByName, controller: seen.controller}
		if v.group == nil {
			return fmt.Errorf("%w: it does not list resource group %s", errInconsistent, definition.Group)
		}
		v.readRecord(seen.request.Cluster.String())
		byName[definition.Name] = v
		seen.volumes = append(seen.volumes, v)
	}
	slices.SortFunc(seen.volumes, func(a, b *volume) int { return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Name, b.Name)) })

	for _, replica := range replicas {
		v, h := byName[replica.Resource], seen.hostByName[replica.Node]
		switch {
		case v == nil:
			return fmt.Errorf("%w: it does not list the definition of %s", errInconsistent, replica.Resource)
		case h == nil:
			return unlistedNode(replica.Node)
		case replica.UpToDate() && h.Online() && len(h.Pools) == 0:
			return fmt.Errorf("%w: it lists no storage pool on %s", errInconsistent, replica.Node)
		}
		v.replicas = append(v.replicas, replica)
	}
	for _, snapshot := range snapshots {
		if v := byName[snapshot.Resource]; v != nil {
			v.snapshots = append(v.snapshots, snapshot)
		}
	}
	return nil
}

// checkComplete makes sure that what was found on the leaving hosts has not gone missing from the second reading.
func (seen *observation) checkComplete(stored onLeavingHosts) error {
	byName := seen.volumesByKey()
	for _, replica := range stored.replicas {
		if v := byName[linstor.Key(replica.Resource)]; replica.Stored() && (v == nil || len(v.replicas) == 0) {
			return fmt.Errorf("%w: it no longer lists %s", errInconsistent, replica.Resource)
		}
	}
	for _, snapshot := range stored.snapshots {
		kept := slices.ContainsFunc(snapshot.Copies, func(c linstor.SnapshotCopy) bool { return !c.Deleting })
		if v := byName[linstor.Key(snapshot.Resource)]; kept && (v == nil || v.snapshot(snapshot.Name) == nil) {
			return fmt.Errorf("%w: it no longer lists %s@%s", errInconsistent, snapshot.Resource, snapshot.Name)
		}
	}
	return nil
}

func (seen *observation) volumesByKey() map[string]*volume {
	byKey := make(map[string]*volume, len(seen.volumes))
	for _, v := range seen.volumes {
		byKey[linstor.Key(v.Name)] = v
	}
	return byKey
}

// errCopiedRecord is a record that came with a snapshot from which the volume was restored.
var errCopiedRecord = errors.New("copied from another volume")

func (v *volume) readRecord(cluster string) {
	record, err := ledger.ReadVolume(v.Definition)
	switch {
	case errors.Is(err, ledger.ErrNewerFormat):
		v.lockedBy = newerFormat(v.Name, err)
	case err != nil:
		v.strayRecord = err
	case record.UUID == "":
	case record.UUID != v.UUID:
		v.strayRecord = errCopiedRecord
	case record.Cluster != cluster:
		v.lockedBy = waitFor(v.Name, "%s is being moved for Cluster %s, which shares this LINSTOR; if that Cluster is gone, "+
			"delete the property %s of that resource definition", v.Name, record.Cluster, ledger.VolumeProp)
	default:
		v.record = record
	}
}
