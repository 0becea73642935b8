seed: 49595
interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 56, seed: 331}
  - {kind: Roll, at: 14.25s, for: 2s, node: 17, seed: 816}
  - {kind: NodeDies, at: 3s, for: 30s, node: 34, seed: 552}
  - {kind: PoolFillsUp, at: 2.75s, for: 10s, node: 38, seed: 799}
  - {kind: VolumeGrows, at: 59s, for: 10s, node: 44, seed: 924}
  - {kind: ClusterIsPaused, at: 2.75s, for: 2m0s, node: 52, seed: 778}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n1, n5, n3], size: 2Gi, usedOn: n5}
    - {name: v2, replicas: [n2, n5], size: 4Gi, usedOn: n3}
    - {name: v3, replicas: [n4, n2], size: 4Gi}
