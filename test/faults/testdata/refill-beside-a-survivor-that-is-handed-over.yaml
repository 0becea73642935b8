interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 59, seed: 563}
  - {kind: DeleteDeadMachine, at: 4.25s, for: 2m0s, node: 46, seed: 798}
  - {kind: Roll, at: 51s, for: 2s, node: 14, seed: 77}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s, virtualMachines: {forceShutdown: true}}
  pools:
    - {name: a, capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}, nodes: [n1]}
    - {name: b, labels: {topology.kubernetes.io/zone: b}, nodes: [n2, n3], thick: true}
  syncRate: 256Mi
  volumes:
    - {name: v4, replicas: [n2, n3], replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n3}
