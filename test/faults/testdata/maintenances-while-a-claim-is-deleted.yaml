seed: 1004
interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 18, seed: 705}
  - {kind: NodeIsMaintained, at: 9.25s, for: 2m0s, node: 53, seed: 620}
  - {kind: NodeIsMaintained, at: 8.5s, for: 30s, node: 5, seed: 707}
  - {kind: NodeIsMaintained, at: 12s, for: 30s, node: 12, seed: 369}
  - {kind: ShipmentsFail, at: 1s, for: 30s, node: 14, seed: 100}
  - {kind: ClaimIsDeleted, at: 57.5s, for: 30s, node: 36, seed: 316}
  - {kind: PodsRestart, at: 4.5s, for: 2s, node: 3, seed: 94}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 1m0s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n2], localOnly: true, size: 2Gi, usedOn: n2}
