interleaved: false
incidents:
  - {kind: Roll, at: 8s, for: 10s, node: 1, seed: 640}
  - {kind: NodeDies, at: 3.25s, for: 30s, node: 43, seed: 33}
  - {kind: PoolFails, at: 22s, for: 30s, node: 7, seed: 115}
  - {kind: LinksStayCut, at: 2.75s, for: 30s, node: 52, seed: 836}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s, virtualMachines: {forceShutdown: true}}
  pools:
    - {name: a, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, nodes: [n1, n2, n3, n4]}
  syncRate: 1Gi
  volumes:
    - {name: v2, replicas: [n3, n1, n4], size: 1Gi, usedOn: n4}
