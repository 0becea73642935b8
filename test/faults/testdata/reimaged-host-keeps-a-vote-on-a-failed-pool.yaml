seed: 2005908
interleaved: true
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 2s, node: 51, seed: 207}
  - {kind: RequestIsWithdrawn, at: 11.75s, for: 10s, node: 8, seed: 902}
  - {kind: DeleteUndrainedMachine, at: 9.75s, for: 30s, node: 51, seed: 977}
  - {kind: Roll, at: 17.5s, for: 2m0s, node: 57, seed: 538}
  - {kind: PoolFails, at: 17.75s, for: 30s, node: 7, seed: 24}
  - {kind: BalancerRuns, at: 56.75s, for: 2m0s, node: 34, seed: 352}
  - {kind: KubeletStops, at: 7.75s, for: 30s, node: 6, seed: 31}
  - {kind: RecordsAreDeleted, at: 5.25s, for: 2s, node: 55, seed: 492}
  - {kind: PoolGrows, at: 4m0s, for: 30s, node: 14, seed: 979}
  - {kind: LinksAreCut, at: 0s, for: 2m0s, node: 4, seed: 166}
  - {kind: WorkloadsStop, at: 7s, for: 30s, node: 17, seed: 367}
  - {kind: PodsKeepRestarting, at: 14.75s, for: 2m0s, node: 30, seed: 158}
world:
  syncRate: 256Mi
  policy: {maxConcurrentEvacuations: 2, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Move}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}, reuseNodeNames: true}
  volumes:
    - {name: v1, size: 2Gi, replicas: [n1, n3, n2], usedOn: n1, localOnly: true}
    - {name: v2, size: 4Gi, replicas: [n2, n4], usedOn: n2}
    - {name: v3, size: 1Gi, replicas: [n3, n5], usedOn: n3, reclaimPolicy: Retain, annotations: {linstor.csi.linbit.com/evacuation-action: None}}
    - {name: v4, size: 1Gi, replicas: [n2, n4, n3], usedOn: n4, reclaimPolicy: Retain, annotations: {linstor.csi.linbit.com/evacuation-action: Delete}}
