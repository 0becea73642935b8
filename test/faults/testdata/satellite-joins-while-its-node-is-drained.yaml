interleaved: false
incidents:
  - {kind: DeleteMachine, at: 1s, for: 2s, node: 15, seed: 178}
  - {kind: ScaleDown, at: 4s, for: 2s, node: 36, seed: 450}
  - {kind: SatelliteStaysHung, at: 250ms, for: 10s, node: 1, seed: 166}
  - {kind: PodsKeepRestarting, at: 0s, for: 30s, node: 56, seed: 504}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1, n2, n3, n4, n5]}
  syncRate: 256Mi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n5, n4, n3], size: 2Gi, usedOn: n4}
