interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 250ms, for: 10s, node: 39, seed: 24}
  - {kind: DeleteDeadMachine, at: 1.25s, for: 10s, node: 42, seed: 490}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n3], capacity: 12Gi, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v2, replicas: [n1], size: 2Gi, usedOn: n1}
