seed: 2003599
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 17, seed: 912}
  - {kind: DeleteDeadMachine, at: 14.5s, for: 2m0s, node: 50, seed: 104}
  - {kind: DeleteUndrainedMachine, at: 3.75s, for: 30s, node: 53, seed: 145}
  - {kind: SatelliteStops, at: 19s, for: 30s, node: 8, seed: 552}
  - {kind: NodeReboots, at: 1.25s, for: 2m0s, node: 12, seed: 708}
  - {kind: RecordsAreDeleted, at: 49.5s, for: 2s, node: 4, seed: 670}
  - {kind: LinksAreCut, at: 28.25s, for: 30s, node: 55, seed: 787}
  - {kind: LinksAreCut, at: 12.25s, for: 2s, node: 28, seed: 0}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, healthCheck: {unhealthyAfter: 1m0s}}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n1, n3], usedOn: n1}
    - {name: v2, size: 2Gi, replicas: [n3, n5], localOnly: true}
    - {name: v3, size: 2Gi, replicas: [n5, n3], usedOn: n4}
    - {name: v4, size: 4Gi, replicas: [n4, n1], usedOn: n4, access: SharedBlock, alsoUsedOn: [n1]}
    - {name: v5, size: 4Gi, replicas: [n1]}
