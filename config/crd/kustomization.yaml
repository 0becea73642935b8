resources:
  - bases/decant.cluster.x-k8s.io_evacuationpolicies.yaml
  - bases/decant.cluster.x-k8s.io_nodeevacuations.yaml
  - bases/decant.cluster.x-k8s.io_nodemaintenances.yaml
