seed: 2000669
incidents:
  - {kind: Roll, at: 1s, for: 30s, node: 18, seed: 495}
  - {kind: DiskIsReplaced, at: 1m7.75s, for: 30s, node: 36, seed: 104}
  - {kind: RequestIsWithdrawn, at: 3.5s, for: 2s, node: 40, seed: 229}
  - {kind: NodeIsDrained, at: 17.75s, for: 30s, node: 20, seed: 750}
  - {kind: RecordsAreDeleted, at: 21.75s, for: 2m0s, node: 29, seed: 78}
  - {kind: RepliesAreLost, at: 4.5s, for: 30s, node: 54, seed: 964}
  - {kind: KubeletStops, at: 1.75s, for: 30s, node: 17, seed: 325}
  - {kind: SatelliteHangs, at: 15.75s, for: 10s, node: 15, seed: 154}
  - {kind: IdleVolumeIsVisited, at: 0s, for: 2m0s, node: 25, seed: 112}
world:
  syncRate: 256Mi
  policy: {maxConcurrentEvacuations: 0, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 1m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1, n2], capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n3, n4, n5], labels: {topology.kubernetes.io/zone: b}}
  volumes:
    - {name: v1, size: 2Gi, replicas: [n2], usedOn: n2}
    - {name: v2, size: 4Gi, replicas: [n5, n4], usedOn: n5, replicasOnSame: [topology.kubernetes.io/zone]}
    - {name: v3, size: 1Gi, replicas: [n5, n3], usedOn: n5}
    - {name: v4, size: 4Gi, replicas: [n3], usedOn: n4, replicasOnSame: [topology.kubernetes.io/zone]}
