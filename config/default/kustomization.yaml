namespace: decant-system
labels:
  - pairs:
      cluster.x-k8s.io/provider: addon-decant
resources:
  - ../crd
  - ../admission
  - ../rbac
  - ../manager
