interleaved: true
incidents:
  - {kind: DeleteMachine, at: 1s, for: 2m0s, node: 57, seed: 911}
  - {kind: Roll, at: 11.75s, for: 2m0s, node: 45, seed: 171}
  - {kind: SatelliteStops, at: 15s, for: 2m0s, node: 18, seed: 987}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0, nodes: [n1, n2], reuseNodeNames: true}
    - {name: b, capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, nodes: [n3, n4, n5], reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n5, n1], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n1}
