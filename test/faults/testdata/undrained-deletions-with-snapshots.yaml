seed: 6944
interleaved: true
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 2m0s, node: 12, seed: 645}
  - {kind: RequestIsWithdrawn, at: 1m26.75s, for: 10s, node: 30, seed: 328}
  - {kind: DeleteUndrainedMachine, at: 6.75s, for: 2m0s, node: 5, seed: 752}
  - {kind: DeleteUndrainedMachine, at: 3.5s, for: 10s, node: 43, seed: 969}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2, n3], labels: {topology.kubernetes.io/zone: b}, maxSurge: 0}
    - {name: c, nodes: [n4], capacity: 12Gi, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3, n2], size: 4Gi, usedOn: n1}
    - {name: v2, replicas: [n2, n1], size: 1Gi}
    - {name: v3, replicas: [n4], replicasOnDifferent: [topology.kubernetes.io/zone], size: 1Gi, snapshots: [daily]}
