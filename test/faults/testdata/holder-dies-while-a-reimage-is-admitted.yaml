seed: 2000078
interleaved: true
incidents:
  - {kind: Roll, at: 1s, for: 10s, node: 48, seed: 880}
  - {kind: DeleteDrainedMachine, at: 16.25s, for: 2m0s, node: 14, seed: 710}
  - {kind: DeleteDeadMachine, at: 4s, for: 2m0s, node: 51, seed: 559}
  - {kind: ClaimIsDeleted, at: 1m27.5s, for: 2s, node: 44, seed: 566}
  - {kind: RepliesAreLost, at: 25.5s, for: 30s, node: 36, seed: 103}
  - {kind: PoolFails, at: 4.75s, for: 2s, node: 15, seed: 826}
  - {kind: LinstorSeemsEmpty, at: 14s, for: 2s, node: 51, seed: 954}
  - {kind: DriverKeepsListing, at: 0s, for: 2s, node: 13, seed: 208}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Move, virtualMachines: {forceShutdown: true}}
  linstorVersion: 1.33.3
  timings: {boot: 40s, satelliteJoin: 20s, podShutdown: 10s, nodeUnreachable: 50s, affinityPeriod: 15s, affinityMinAge: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], labels: {topology.kubernetes.io/zone: a}, thick: true, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}, reuseNodeNames: true, keepDisks: true}
  volumes:
    - {name: v1, size: 1Gi, replicas: [n3, n1, n2], usedOn: n1}
    - {name: v2, size: 2Gi, replicas: [n4, n1]}
    - {name: v3, size: 4Gi, replicas: [n3], localOnly: true}
    - {name: v4, size: 1Gi, replicas: [n2], access: Exclusive}
  virtualMachines:
    - {name: vm1, node: n1, disks: [v4], runStrategy: Always}
