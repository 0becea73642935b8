seed: 47166
interleaved: false
incidents:
  - {kind: NodeIsMaintained, at: 1s, for: 2m0s, node: 59, seed: 743}
  - {kind: Roll, at: 4.25s, for: 10s, node: 4, seed: 565}
  - {kind: LinstorRestarts, at: 6.25s, for: 2m0s, node: 11, seed: 469}
  - {kind: KubeletStops, at: 23.5s, for: 2m0s, node: 12, seed: 788}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n3, n4], labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3, n4], size: 2Gi, snapshots: [daily]}
    - {name: v2, replicas: [n2], access: SharedBlock, replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, snapshots: [daily], usedOn: n2}
    - {name: v3, replicas: [n4, n2], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi, snapshots: [daily, weekly], usedOn: n1}
    - {name: v4, replicas: [n2, n3], size: 1Gi}
