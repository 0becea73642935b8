interleaved: true
incidents:
  - {kind: NodeIsMaintained, at: 3.25s, for: 2s, node: 15, seed: 147}
  - {kind: KubeletStops, at: 1m12s, for: 2m0s, node: 20, seed: 803}
  - {kind: NodeDies, at: 5.25s, for: 2m0s, node: 38, seed: 352}
  - {kind: SatelliteHangs, at: 1m5.25s, for: 5m0s, node: 56, seed: 870}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n3, n4], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: b}, maxSurge: 0, thick: true}
    - {name: c, nodes: [n5, n6], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: c}, maxSurge: 0}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v2, replicas: [n1, n2], replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n1}
    - {name: v3, replicas: [n3, n4], localOnly: true, size: 1Gi, usedOn: n4}
