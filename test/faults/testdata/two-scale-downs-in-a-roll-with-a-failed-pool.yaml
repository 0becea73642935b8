seed: 6566
interleaved: false
incidents:
  - {kind: ScaleDown, at: 1s, for: 2m0s, node: 32, seed: 297}
  - {kind: Roll, at: 2.25s, for: 2s, node: 26, seed: 926}
  - {kind: ScaleDown, at: 1s, for: 10s, node: 58, seed: 132}
  - {kind: PoolFails, at: 2.25s, for: 2m0s, node: 7, seed: 693}
  - {kind: ClusterIsPaused, at: 14.25s, for: 2s, node: 23, seed: 682}
  - {kind: ManagerStops, at: 2s, for: 30s, node: 45, seed: 319}
  - {kind: PoolGrows, at: 4m0s, for: 2s, node: 25, seed: 121}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n2], annotations: {linstor.csi.linbit.com/evacuation-action: None}, localOnly: true, size: 1Gi, snapshots: [daily, weekly], usedOn: n2}
    - {name: v2, replicas: [n4, n1], localOnly: true, size: 1Gi, usedOn: n4}
