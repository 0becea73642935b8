interleaved: true
incidents:
  - {kind: PoolFails, at: 2.25s, for: 10s, node: 25, seed: 681}
  - {kind: BalancerRuns, at: 27.5s, for: 2m0s, node: 4, seed: 531}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], maxSurge: 0, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2], labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n3], healthCheck: {unhealthyAfter: 1m0s}, reuseNodeNames: true, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v4, replicas: [n3, n2, n1], localOnly: true, size: 2Gi}
    - {name: v5, replicas: [n1, n2], size: 1Gi, usedOn: n2}
