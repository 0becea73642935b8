seed: 2008043
interleaved: true
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 10s, node: 36, seed: 619}
  - {kind: PodsRestart, at: 1m4.25s, for: 10s, node: 23, seed: 59}
  - {kind: LinstorRestarts, at: 4.75s, for: 30s, node: 9, seed: 57}
  - {kind: NodeReboots, at: 0s, for: 2m0s, node: 52, seed: 377}
  - {kind: LinksAreCut, at: 18.5s, for: 2s, node: 43, seed: 364}
  - {kind: LinksStayCut, at: 1s, for: 2s, node: 33, seed: 347}
  - {kind: IdleVolumeIsVisited, at: 0s, for: 2m0s, node: 22, seed: 190}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.33.3
  timings: {boot: 40s, satelliteJoin: 20s, podShutdown: 10s, nodeUnreachable: 50s, affinityPeriod: 15s, affinityMinAge: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
    - {name: b, nodes: [n3], labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n4], labels: {topology.kubernetes.io/zone: c}, maxSurge: 0}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n1, n3], localOnly: true, reclaimPolicy: Retain, annotations: {linstor.csi.linbit.com/evacuation-action: None}, replicasOnDifferent: [topology.kubernetes.io/zone]}
    - {name: v2, size: 2Gi, replicas: [n4], snapshots: [daily], replicasOnSame: [topology.kubernetes.io/zone]}
    - {name: v3, size: 4Gi, replicas: [n3, n1], usedOn: n3}
    - {name: v4, size: 2Gi, replicas: [n3], replicasOnSame: [topology.kubernetes.io/zone]}
