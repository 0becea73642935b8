interleaved: false
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 30s, node: 27, seed: 938}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n3], capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, maxSurge: 0}
    - {name: c, nodes: [n4], capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v3, replicas: [n4], replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi, usedOn: n4}
