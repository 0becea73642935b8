seed: 2007791
incidents:
  - {kind: Roll, at: 1s, for: 2m0s, node: 36, seed: 257}
  - {kind: NodeIsDrained, at: 250ms, for: 10s, node: 22, seed: 348}
  - {kind: TriggerFires, at: 2.75s, for: 10s, node: 56, seed: 177}
  - {kind: AllNodesAreDrained, at: 6s, for: 10s, node: 7, seed: 323}
  - {kind: DeleteMachine, at: 16.5s, for: 2m0s, node: 39, seed: 566}
  - {kind: DeleteUndrainedMachine, at: 4.75s, for: 10s, node: 5, seed: 545}
  - {kind: SatelliteStops, at: 9.5s, for: 30s, node: 52, seed: 805}
  - {kind: PoolGrows, at: 1.25s, for: 30s, node: 14, seed: 265}
  - {kind: PoolGrows, at: 4m0s, for: 10s, node: 48, seed: 853}
  - {kind: SatelliteStaysHung, at: 1m13.25s, for: 30s, node: 8, seed: 573}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 1m0s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Move}
  linstorVersion: 1.32.1
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}, healthCheck: {unhealthyAfter: 1m0s}, reuseNodeNames: true}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n1, n3, n2]}
    - {name: v2, size: 4Gi, replicas: [n1, n2], usedOn: n1}
    - {name: v3, size: 2Gi, replicas: [n1, n2]}
