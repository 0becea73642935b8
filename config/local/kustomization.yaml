# decant for a local policy: the default installation, and the rights to work on the cluster that it runs in.
resources:
  - ../default
  - rbac.yaml
