seed: 841
interleaved: true
incidents:
  - {kind: ScaleDown, at: 1s, for: 10s, node: 29, seed: 275}
  - {kind: NodeIsMaintained, at: 5.25s, for: 2s, node: 43, seed: 893}
  - {kind: NodeIsMaintained, at: 53.5s, for: 10s, node: 0, seed: 389}
  - {kind: RequestIsWithdrawn, at: 1.75s, for: 30s, node: 21, seed: 445}
  - {kind: WorkloadIsCutOff, at: 32.75s, for: 10s, node: 29, seed: 33}
  - {kind: KubeletStops, at: 250ms, for: 2m0s, node: 1, seed: 519}
  - {kind: ManagerStops, at: 2.75s, for: 30s, node: 2, seed: 934}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
    - {name: b, nodes: [n3, n4, n5], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n2, n3], localOnly: true, size: 4Gi, usedOn: n2}
    - {name: v2, replicas: [n5, n4], replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi}
    - {name: v3, replicas: [n4, n2], access: NFS, size: 4Gi, usedOn: n2}
