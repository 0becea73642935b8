records:
- metadata:
    labels:
      cluster.x-k8s.io/cluster-name: lab
    name: ${maintenance:n1}
    namespace: default
  spec:
    clusterName: lab
    intent: Maintain
    nodeName: n1
    requestors:
    - kind: NodeMaintenance
      name: n1
      uid: ${requestUID:n1}
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:05Z"
      message: the node is the requestor's; delete this request to return it to service
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: SatelliteEvacuated
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: ""
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    policy: lab
    progress: 0/0
requests:
- metadata:
    name: n1
  spec:
    drainSpec:
      deleteEmptyDir: true
      timeoutSeconds: 600
    nodeName: n1
    requestorID: ops
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:05Z"
      message: the node is the requestor's; delete this request to return it to service
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    drain:
      drainProgress: 100
      evictionPods: 1
      state: Success
      totalPods: 1
writes:
- api: management
  at: 0s
  body: '{"metadata":{"labels":{"cluster.x-k8s.io/cluster-name":"lab"}}}'
  method: PATCH
  path: NodeMaintenance/n1
- api: management
  at: 0s
  body: '{"metadata":{"finalizers":["decant.cluster.x-k8s.io/maintenance"]}}'
  method: PATCH
  path: NodeMaintenance/n1
- api: workload
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/maintain-status":"running","decant.cluster.x-k8s.io/maintenance":"{\"v\":1,\"cluster\":\"default/lab\",\"request\":\"n1\",\"requestor\":\"ops\",\"id\":\"${requestUID:n1}\",\"admitted\":\"2026-01-01T00:00:00Z\",\"cordoned\":true,\"drain\":{\"spec\":\"9d3108ed1a73\"}}"}},"spec":{"unschedulable":true}}'
  method: PATCH
  path: Node/n1
- api: workload
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/maintain-status":"completed"}}}'
  method: PATCH
  path: Node/n1
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"cluster.x-k8s.io/skip-remediation":"decant","decant.cluster.x-k8s.io/maintenance":"true"}}}'
  method: PATCH
  path: Machine/${machine:n1}
- api: linstor
  at: 0s
  body: '{"override_props":{"AutoplaceTarget":"false","Aux/decant/node":"{\"v\":1,\"cluster\":\"default/lab\",\"node\":\"n1\",\"nodeUID\":\"${nodeUID:n1}\",\"maintenance\":true}"}}'
  method: PUT
  path: /v1/nodes/n1
- api: workload
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"drainReleased\":\"2026-01-01T00:00:00Z\"}"}}}'
  method: PATCH
  path: Node/n1
- api: workload
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/maintenance":"{\"v\":1,\"cluster\":\"default/lab\",\"request\":\"n1\",\"requestor\":\"ops\",\"id\":\"${requestUID:n1}\",\"admitted\":\"2026-01-01T00:00:00Z\",\"cordoned\":true,\"drain\":{\"spec\":\"9d3108ed1a73\",\"started\":\"2026-01-01T00:00:00Z\",\"pods\":1,\"evictions\":1}}"}}}'
  method: PATCH
  path: Node/n1
- api: workload
  at: 0s
  method: POST
  path: Pod/db-0/eviction
- api: workload
  at: 5s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/maintenance":"{\"v\":1,\"cluster\":\"default/lab\",\"request\":\"n1\",\"requestor\":\"ops\",\"id\":\"${requestUID:n1}\",\"admitted\":\"2026-01-01T00:00:00Z\",\"cordoned\":true,\"drain\":{\"spec\":\"9d3108ed1a73\",\"started\":\"2026-01-01T00:00:00Z\",\"pods\":1,\"evictions\":1,\"ended\":\"2026-01-01T00:00:05Z\"}}"}}}'
  method: PATCH
  path: Node/n1
- api: workload
  at: 5.1s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/maintenance":"{\"v\":1,\"cluster\":\"default/lab\",\"request\":\"n1\",\"requestor\":\"ops\",\"id\":\"${requestUID:n1}\",\"admitted\":\"2026-01-01T00:00:00Z\",\"cordoned\":true,\"drain\":{\"spec\":\"9d3108ed1a73\",\"started\":\"2026-01-01T00:00:00Z\",\"pods\":1,\"evictions\":1,\"ended\":\"2026-01-01T00:00:05Z\"},\"ready\":\"2026-01-01T00:00:05.1Z\"}"}}}'
  method: PATCH
  path: Node/n1
