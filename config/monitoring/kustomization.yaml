# Needs the Prometheus Operator's CRDs, so it is not part of config/default.
namespace: decant-system
labels:
  - pairs:
      app.kubernetes.io/part-of: decant
resources:
  - scrape.yaml
  - rbac.yaml
  - alerts.yaml
configMapGenerator:
  - name: decant-dashboard
    files:
      - decant.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
