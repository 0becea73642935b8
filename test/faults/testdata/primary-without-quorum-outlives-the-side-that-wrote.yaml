interleaved: false
incidents:
  - {kind: DeleteDeadMachine, at: 2.75s, for: 2m0s, node: 36, seed: 213}
  - {kind: LinksAreCut, at: 0s, for: 30s, node: 55, seed: 743}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
    - {name: b, nodes: [n3], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, thick: true}
    - {name: c, nodes: [n4, n5], labels: {topology.kubernetes.io/zone: c}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, reuseNodeNames: true, thick: true}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v3, replicas: [n2, n1], access: SharedBlock, alsoUsedOn: [n1], size: 1Gi, usedOn: n2}
