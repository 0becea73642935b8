seed: 50666
interleaved: true
incidents:
  - {kind: TriggerFires, at: 1s, for: 30s, node: 3, seed: 734}
  - {kind: ScaleDown, at: 1m15.5s, for: 10s, node: 39, seed: 902}
  - {kind: PoolGrows, at: 15.5s, for: 2s, node: 43, seed: 533}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2, n3], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, thick: true}
    - {name: c, nodes: [n4], capacity: 12Gi, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n4], replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi, usedOn: n4}
    - {name: v2, replicas: [n3], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n1}
    - {name: v3, replicas: [n1, n4], podOf: v1, size: 2Gi, snapshots: [daily]}
    - {name: v4, replicas: [n4], replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi, snapshots: [daily, weekly], usedOn: n4}
    - {name: v5, replicas: [n4, n1], localOnly: true, replicasOnDifferent: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n1}
