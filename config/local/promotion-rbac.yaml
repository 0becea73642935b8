# Only for a local policy with promotion. It is no part of the kustomization, since whoever may create
# a Job may run anything on any node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: decant-system-promotion
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [list, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: decant-system-promotion
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: decant-system-promotion
subjects:
  - kind: ServiceAccount
    name: decant-manager
    namespace: decant-system
