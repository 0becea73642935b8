seed: 3446
interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 2m0s, node: 3, seed: 881}
  - {kind: NodeIsMaintained, at: 7s, for: 2m0s, node: 15, seed: 306}
  - {kind: DeleteDeadMachine, at: 1m23.75s, for: 10s, node: 16, seed: 36}
  - {kind: Roll, at: 15s, for: 30s, node: 5, seed: 993}
  - {kind: DeadNodeIsDeleted, at: 1m18s, for: 2m0s, node: 11, seed: 350}
  - {kind: RepliesAreLost, at: 0s, for: 30s, node: 16, seed: 617}
  - {kind: DeadNodeIsDeleted, at: 4s, for: 2s, node: 21, seed: 819}
  - {kind: PoolFails, at: 18.25s, for: 30s, node: 54, seed: 2}
  - {kind: PoolGrows, at: 4m0s, for: 2m0s, node: 51, seed: 46}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, thick: true}
    - {name: b, nodes: [n3, n4], capacity: 12Gi, labels: {topology.kubernetes.io/zone: b}, reuseNodeNames: true}
    - {name: c, nodes: [n5, n6], labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n4, n6], annotations: {linstor.csi.linbit.com/evacuation-action: None}, size: 2Gi, usedOn: n2}
    - {name: v2, replicas: [n3, n6], daemonSet: true, size: 2Gi, usedOn: n3}
    - {name: v3, replicas: [n5, n6], annotations: {linstor.csi.linbit.com/evacuation-action: None}, size: 4Gi, snapshots: [daily], usedOn: n6}
    - {name: v4, replicas: [n4, n3], localOnly: true, replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n3}
    - {name: v5, replicas: [n3], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, localOnly: true, replicasOnDifferent: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n3}
