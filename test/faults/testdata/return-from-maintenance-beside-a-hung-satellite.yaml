interleaved: true
incidents:
  - {kind: DeleteMachine, at: 1s, for: 2s, node: 51, seed: 925}
  - {kind: RequestIsWithdrawn, at: 250ms, for: 2m0s, node: 5, seed: 846}
  - {kind: SatelliteStaysHung, at: 1m0.25s, for: 2m0s, node: 37, seed: 260}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, labels: {topology.kubernetes.io/zone: a}, nodes: [n1]}
    - {name: b, capacity: 12Gi, labels: {topology.kubernetes.io/zone: b}, nodes: [n2, n3]}
    - {name: c, labels: {topology.kubernetes.io/zone: c}, nodes: [n4, n5], thick: true}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v2, annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}, replicas: [n2], replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, snapshots: [daily, weekly], usedOn: n2}
    - {name: v3, replicas: [n1, n2, n3], size: 1Gi, usedOn: n5}
