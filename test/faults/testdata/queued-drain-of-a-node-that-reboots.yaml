seed: 2000818
interleaved: true
incidents:
  - {kind: AllNodesAreDrained, at: 1s, for: 30s, node: 1, seed: 766}
  - {kind: DeleteMachine, at: 18s, for: 2m0s, node: 4, seed: 704}
  - {kind: NodeReboots, at: 3s, for: 2s, node: 2, seed: 624}
  - {kind: LinstorMisanswers, at: 1m1.25s, for: 30s, node: 44, seed: 933}
  - {kind: PoolFails, at: 4s, for: 10s, node: 15, seed: 957}
  - {kind: LinksStayCut, at: 55s, for: 2m0s, node: 25, seed: 215}
  - {kind: LinksAreCut, at: 2.5s, for: 2s, node: 34, seed: 856}
  - {kind: WorkloadsStop, at: 0s, for: 2s, node: 50, seed: 89}
  - {kind: WorkloadsStopAfterAMove, at: 0s, for: 30s, node: 25, seed: 280}
world:
  syncRate: 256Mi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.32.1
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n3, n4, n5], labels: {topology.kubernetes.io/zone: b}}
  volumes:
    - {name: v1, size: 1Gi, replicas: [n1, n5], localOnly: true}
    - {name: v2, size: 1Gi, replicas: [n1, n5], access: SharedBlock}
    - {name: v3, size: 1Gi, replicas: [n5, n2], access: Exclusive}
  virtualMachines:
    - {name: vm1, node: n5, disks: [v2], runStrategy: Always, strategy: ShutdownAndRestartAfterEnable, failingMigrations: 100}
    - {name: vm2, node: n2, disks: [v3], runStrategy: RerunOnFailure, strategy: ShutdownAndRestartAfterEnable}
