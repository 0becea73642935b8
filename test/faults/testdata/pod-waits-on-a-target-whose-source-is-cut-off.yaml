interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 7s, for: 2s, node: 13, seed: 516}
  - {kind: Roll, at: 500ms, for: 2s, node: 55, seed: 282}
  - {kind: LinksStayCut, at: 0s, for: 2m0s, node: 12, seed: 90}
  - {kind: SatelliteHangs, at: 0s, for: 30s, node: 29, seed: 966}
  - {kind: PodsKeepRestarting, at: 3.5s, for: 10s, node: 16, seed: 170}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s, virtualMachines: {forceShutdown: true}}
  pools:
    - {name: a, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1, n2, n3, n4]}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n1], size: 1Gi, usedOn: n1}
