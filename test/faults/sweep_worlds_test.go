package faults

import (
	"time"

	"github.com/decant-project/decant/test/rig"
)

// sweptWorld is a small world, and what is done to it.
type sweptWorld struct {
	name, file string
	start      func(*rig.Rig)
}

func scaleDown(nodes ...string) func(*rig.Rig) {
	return func(r *rig.Rig) { r.ScaleDown(nodes...) }
}

var sweptWorlds = []sweptWorld{
	{
		name: "a local-only volume in use",
		file: `
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: db, replicas: [n1], usedOn: n1, localOnly: true}]`,
		start: scaleDown("n1"),
	},
	{
		name: "a replica and a tiebreaker",
		file: `
pools: [{name: workers, nodes: [n1, n2, n3]}, {name: spare, nodes: [n4]}]
volumes:
  - {name: held, replicas: [n1, n2]}
  - {name: witnessed, replicas: [n2, n3]}`,
		start: scaleDown("n1"),
	},
	{
		name: "the action Delete",
		file: `
pools: [{name: workers, nodes: [n1, n2]}]
volumes:
  - {name: cache, replicas: [n1], usedOn: n1, localOnly: true, annotations: {linstor.csi.linbit.com/evacuation-action: Delete}}`,
		start: scaleDown("n1"),
	},
	{
		name: "a dead node",
		file: `
policy: {offlineGracePeriod: 30s}
pools: [{name: workers, nodes: [n1, n2, n3], healthCheck: {}}]
volumes: [{name: db, replicas: [n1, n2], usedOn: n2}]`,
		start: func(r *rig.Rig) {
			r.NodeDown("n1")
			r.Run(5 * time.Second)
		},
	},
	{
		name: "a replica that is owed until the replacement joins",
		file: `
policy: {minReplicas: 2}
pools: [{name: workers, nodes: [n1, n2, n3]}]
volumes: [{name: db, replicas: [n1, n2, n3]}]`,
		start: func(r *rig.Rig) { r.DeleteMachine("n1") },
	},
	{
		name: "snapshots that are moved",
		file: `
policy: {snapshots: Move}
pools: [{name: workers, nodes: [n1, n2]}]
volumes: [{name: db, replicas: [n1], snapshots: [monday, tuesday]}]`,
		start: scaleDown("n1"),
	},
	{
		name: "two leaving nodes that share a volume",
		file: `
policy: {maxConcurrentEvacuations: 2}
pools: [{name: workers, nodes: [n1, n2]}, {name: spare, nodes: [n3, n4, n5]}]
volumes: [{name: db, replicas: [n1, n2]}]`,
		start: scaleDown("n1", "n2"),
	},
}
