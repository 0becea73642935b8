seed: 2000834
incidents:
  - {kind: Roll, at: 1s, for: 10s, node: 38, seed: 82}
  - {kind: NodeIsDrained, at: 20s, for: 10s, node: 2, seed: 361}
  - {kind: LinstorRestarts, at: 5.5s, for: 10s, node: 20, seed: 86}
  - {kind: NodeDies, at: 8.5s, for: 2s, node: 58, seed: 139}
  - {kind: PoolGrows, at: 4m0s, for: 2m0s, node: 55, seed: 494}
  - {kind: IdleVolumeIsVisited, at: 0s, for: 2s, node: 16, seed: 19}
  - {kind: WorkloadsStopAfterAMove, at: 11.5s, for: 10s, node: 57, seed: 35}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Hold}
  linstorVersion: 1.34.0
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n3, n1], usedOn: n3}
