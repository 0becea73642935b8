resources:
  - unhooked_machines.yaml
