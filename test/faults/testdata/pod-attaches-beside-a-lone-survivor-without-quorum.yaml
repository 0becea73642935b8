interleaved: false
incidents:
  - {kind: DeadNodeIsDeleted, at: 57s, for: 2s, node: 38, seed: 54}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1, n2, n3]}
    - {name: b, capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, nodes: [n4, n5, n6]}
  syncRate: 1Gi
  volumes:
    - {name: v2, access: SharedBlock, alsoUsedOn: [n4], replicas: [n3, n4], replicasOnDifferent: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n3}
