seed: 2001042
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 7, seed: 736}
  - {kind: NodeIsMaintained, at: 2.5s, for: 2s, node: 6, seed: 452}
  - {kind: NodeIsRebootedLate, at: 11s, for: 30s, node: 32, seed: 20}
  - {kind: NodeIsRebootedLate, at: 10s, for: 10s, node: 18, seed: 382}
  - {kind: KubeletStops, at: 1m17.5s, for: 2m0s, node: 59, seed: 529}
  - {kind: LinstorSeemsEmpty, at: 33.5s, for: 2m0s, node: 56, seed: 12}
  - {kind: ClaimIsDeleted, at: 3.25s, for: 2s, node: 2, seed: 510}
  - {kind: PoolGrows, at: 4m0s, for: 30s, node: 12, seed: 209}
  - {kind: PodsKeepRestarting, at: 43.25s, for: 2m0s, node: 44, seed: 442}
  - {kind: WorkloadsStopAfterAMove, at: 0s, for: 10s, node: 16, seed: 193}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Hold}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, thick: true, healthCheck: {unhealthyAfter: 1m0s}}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n3, n2], usedOn: n2, localOnly: true}
    - {name: v2, size: 4Gi, replicas: [n2, n5, n3], usedOn: n2, access: NFS}
    - {name: v3, size: 1Gi, replicas: [n1, n4], usedOn: n4, localOnly: true}
    - {name: v4, size: 2Gi, replicas: [n3, n4], usedOn: n5, annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}}
    - {name: v5, size: 2Gi, replicas: [n5, n1], usedOn: n5}
