incidents:
- at: 2.5s
  for: 2s
  kind: DeadNodeIsDeleted
  node: 53
  seed: 864
- at: 24s
  for: 30s
  kind: LinksStayCut
  node: 39
  seed: 363
interleaved: true
world:
  linstorVersion: 1.34.0
  policy:
    attachedVolumeReattachTimeout: 1m0s
    maxConcurrentEvacuations: 2
    maxConcurrentSyncs: 1
    maxConcurrentSyncsPerNode: 4
    minReplicas: 2
    offlineGracePeriod: 1m0s
    snapshots: Hold
    unattachedVolumeAttachTimeout: 1m0s
  pools:
  - capacity: 12Gi
    labels:
      topology.kubernetes.io/zone: a
    name: a
    nodes:
    - n1
    - n2
    - n3
    - n4
    - n5
  syncRate: 1Gi
  timings:
    affinityMinAge: 1m0s
    affinityPeriod: 15s
    boot: 40s
    nodeUnreachable: 50s
    podShutdown: 10s
    satelliteJoin: 20s
  volumes:
  - name: v1
    replicas:
    - n1
    - n4
    - n2
    size: 1Gi
  - name: v2
    replicas:
    - n5
    - n4
    size: 2Gi
