incidents:
- at: 1s
  for: 2s
  kind: DeleteDeadMachine
  node: 38
  seed: 225
- at: 2.5s
  for: 10s
  kind: DeleteDrainedMachine
  node: 16
  seed: 704
- at: 1m10.5s
  for: 2m0s
  kind: DeleteUndrainedMachine
  node: 9
  seed: 215
- at: 2.25s
  for: 30s
  kind: PoolFails
  node: 31
  seed: 274
- at: 0s
  for: 10s
  kind: LinksAreCut
  node: 44
  seed: 308
interleaved: false
world:
  linstorVersion: 1.32.1
  policy:
    attachedVolumeReattachTimeout: 0s
    maxConcurrentEvacuations: 0
    maxConcurrentSyncs: 2
    maxConcurrentSyncsPerNode: 4
    offlineGracePeriod: 1m0s
    snapshots: Hold
    unattachedVolumeAttachTimeout: 1m0s
  pools:
  - cordoned:
    - n1
    labels:
      topology.kubernetes.io/zone: a
    name: a
    nodes:
    - n1
  - healthCheck:
      unhealthyAfter: 1m0s
    labels:
      topology.kubernetes.io/zone: b
    name: b
    nodes:
    - n2
  - capacity: 12Gi
    labels:
      topology.kubernetes.io/zone: c
    name: c
    nodes:
    - n3
    - n4
  syncRate: 1Gi
  volumes:
  - name: v1
    replicas:
    - n3
    size: 4Gi
    snapshots:
    - daily
    usedOn: n4
  - localOnly: true
    name: v2
    replicas:
    - n2
    - n4
    - n1
    size: 2Gi
    usedOn: n4
  - name: v5
    replicas:
    - n2
    - n3
    replicasOnDifferent:
    - topology.kubernetes.io/zone
    size: 2Gi
    snapshots:
    - daily
    - weekly
    usedOn: n2
