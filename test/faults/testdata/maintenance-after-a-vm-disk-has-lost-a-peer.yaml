interleaved: true
incidents:
  - {kind: NodeIsMaintained, at: 1s, for: 10s, node: 18, seed: 816}
  - {kind: NodeDies, at: 3s, for: 30s, node: 34, seed: 595}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, reuseNodeNames: true}
    - {name: b, nodes: [n3, n4], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
    - {name: c, nodes: [n5], capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: c}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  virtualMachines:
    - {name: vm2, disks: [v6], node: n3, runStrategy: Always}
  volumes:
    - {name: v2, replicas: [n4], localOnly: true, size: 4Gi, usedOn: n4}
    - {name: v6, replicas: [n3, n4, n5], access: Exclusive, size: 1Gi}
