seed: 23550
interleaved: true
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 2s, node: 26, seed: 865}
  - {kind: NodeDies, at: 10.75s, for: 2m0s, node: 39, seed: 720}
  - {kind: WorkloadIsCutOff, at: 10.25s, for: 10s, node: 27, seed: 232}
  - {kind: SatelliteStops, at: 4.5s, for: 2m0s, node: 27, seed: 995}
  - {kind: PodsRestart, at: 750ms, for: 2m0s, node: 40, seed: 276}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1, n2], access: NFS, size: 2Gi, usedOn: n3}
    - {name: v2, replicas: [n4, n2], size: 4Gi, usedOn: n4}
    - {name: v3, replicas: [n1, n5, n2], size: 2Gi, snapshots: [daily]}
    - {name: v4, replicas: [n1, n5, n4], size: 1Gi, usedOn: n1}
