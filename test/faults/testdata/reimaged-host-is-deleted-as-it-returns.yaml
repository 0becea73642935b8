seed: 2002467
interleaved: true
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 30s, node: 38, seed: 718}
  - {kind: DeleteDeadMachine, at: 3s, for: 10s, node: 7, seed: 550}
  - {kind: DeleteUndrainedMachine, at: 1.5s, for: 2m0s, node: 38, seed: 497}
  - {kind: ManagerStops, at: 46.25s, for: 30s, node: 24, seed: 239}
  - {kind: PoolGrows, at: 4m0s, for: 2s, node: 34, seed: 347}
  - {kind: LinksAreCut, at: 46.5s, for: 2m0s, node: 43, seed: 453}
world:
  syncRate: 256Mi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.34.0
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, thick: true, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true', pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, reuseNodeNames: true, keepDisks: true}
  volumes:
    - {name: v1, size: 2Gi, replicas: [n1], noPV: true}
