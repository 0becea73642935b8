seed: 30615
interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 2s, node: 48, seed: 812}
  - {kind: PoolGrows, at: 4m0s, for: 30s, node: 4, seed: 638}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: b}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1], localOnly: true, replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n1}
