interleaved: false
incidents:
  - {kind: Roll, at: 1s, for: 2s, node: 42, seed: 881}
  - {kind: DeleteDeadMachine, at: 4.25s, for: 10s, node: 58, seed: 298}
  - {kind: DeadNodeIsDeleted, at: 1m7.5s, for: 2m0s, node: 29, seed: 420}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 1Gi
  volumes:
    - {name: v2, replicas: [n3, n1], annotations: {linstor.csi.linbit.com/evacuation-action: None}, localOnly: true, size: 4Gi, snapshots: [daily, weekly], usedOn: n3}
    - {name: v3, replicas: [n3, n2], localOnly: true, podOf: v2, size: 4Gi}
