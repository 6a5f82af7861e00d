apiVersion: 1

providers:
  - name: osdre
    type: file
    options:
      path: /etc/grafana/dashboards
