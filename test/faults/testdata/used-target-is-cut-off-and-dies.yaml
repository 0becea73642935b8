interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 750ms, for: 2m0s, node: 28, seed: 905}
  - {kind: DeadNodeIsDeleted, at: 17.5s, for: 30s, node: 42, seed: 665}
  - {kind: LinksStayCut, at: 8.25s, for: 2m0s, node: 58, seed: 24}
  - {kind: PodsKeepRestarting, at: 0s, for: 10s, node: 37, seed: 0}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1]}
    - {name: b, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: b}, maxSurge: 0, nodes: [n2, n3], reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, access: SharedBlock, replicas: [n2], replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n2}
