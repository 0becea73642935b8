seed: 901130
interleaved: false
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 30, seed: 239}
  - {kind: DeleteDrainedMachine, at: 39s, for: 10s, node: 32, seed: 54}
  - {kind: DeleteDeadMachine, at: 1m28.25s, for: 2s, node: 57, seed: 858}
  - {kind: DeadNodeIsDeleted, at: 1.75s, for: 10s, node: 22, seed: 957}
  - {kind: PoolFails, at: 500ms, for: 10s, node: 37, seed: 581}
  - {kind: CacheGoesStale, at: 2.25s, for: 10s, node: 34, seed: 319}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, thick: true}
    - {name: b, nodes: [n2, n3], labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
    - {name: c, nodes: [n4, n5], labels: {topology.kubernetes.io/zone: c}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n1], annotations: {linstor.csi.linbit.com/evacuation-action: None}, reclaimPolicy: Retain, replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n1}
    - {name: v2, replicas: [n5, n3], localOnly: true, size: 2Gi}
    - {name: v3, replicas: [n3, n2], annotations: {linstor.csi.linbit.com/evacuation-action: None}, localOnly: true, reclaimPolicy: Retain, replicasOnSame: [topology.kubernetes.io/zone], size: 2Gi}
    - {name: v4, replicas: [n2], noPV: true, replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi}
