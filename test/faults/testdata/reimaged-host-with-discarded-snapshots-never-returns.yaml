seed: 2000357
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 2s, node: 4, seed: 158}
  - {kind: TriggerFires, at: 1.25s, for: 2s, node: 28, seed: 627}
  - {kind: DeleteUndrainedMachine, at: 18s, for: 2m0s, node: 37, seed: 106}
  - {kind: ClusterIsPaused, at: 500ms, for: 2m0s, node: 15, seed: 776}
  - {kind: DeadNodeIsDeleted, at: 32.75s, for: 2m0s, node: 23, seed: 661}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.32.1
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n2, n5], usedOn: n4}
    - {name: v2, size: 1Gi, replicas: [n3, n1, n4], usedOn: n1, reclaimPolicy: Retain, annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}}
    - {name: v3, size: 1Gi, replicas: [n2, n1], snapshots: [daily], localOnly: true}
    - {name: v4, size: 4Gi, replicas: [n3, n4], snapshots: [daily, weekly], usedOn: n4, localOnly: true}
    - {name: v5, size: 2Gi, replicas: [n5, n2]}
