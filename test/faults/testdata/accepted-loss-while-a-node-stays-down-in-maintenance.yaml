interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 30s, node: 30, seed: 874}
  - {kind: DeleteDrainedMachine, at: 59s, for: 2s, node: 32, seed: 653}
  - {kind: NodeDies, at: 10s, for: 30s, node: 30, seed: 342}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s, virtualMachines: {forceShutdown: true}}
  pools:
    - {name: a, capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1]}
    - {name: b, capacity: 12Gi, labels: {topology.kubernetes.io/zone: b}, maxSurge: 0, nodes: [n2, n3, n4]}
  syncRate: 1Gi
  volumes:
    - {name: v1, localOnly: true, replicas: [n4, n1], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi}
