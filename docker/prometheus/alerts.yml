# Replicas on one store report the same monitors, so `max by` makes one alert of them.
groups:
  - name: osdre-monitors
    rules:
      # No `for`: the detector has already waited for its evidence, at the monitor's own rate of
      # false alarms. The counter catches an alarm that opened and resolved between two scrapes.
      - alert: OsdreDrift
        expr: |
          max by (job, monitor) (osdre_drift_alarm) == 1
            or max by (job, monitor) (increase(osdre_alarms_total[5m])) > 0
        labels:
          severity: critical
        annotations:
          summary: The rows of monitor {{ $labels.monitor }} have drifted from the reference.
          description: >-
            {{ with printf "max(osdre_alarm_change_timestamp_seconds{job=%q, monitor=%q})" $labels.job $labels.monitor | query -}}
            The change began at about {{ . | first | value | humanizeTimestamp }}.
            {{- else -}}
            The alarm has resolved; the osdre dashboard shows it.
            {{- end }}
            {{- with printf "sort_desc(topk(3, max by (column) (osdre_alarm_column_kl_nats{job=%q, monitor=%q})))" $labels.job $labels.monitor | query }}
            Columns that moved:
            {{- range $i, $column := . }}{{ if $i }},{{ end }}
            {{ label "column" $column }} ({{ value $column | printf "%.2g" }} nats)
            {{- end }}.
            {{- end }}

      - alert: OsdreMonitorStale
        expr: time() - max by (job, monitor) (osdre_monitor_last_row_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: Monitor {{ $labels.monitor }} has had no rows for {{ $value | humanizeDuration }}.
          description: It cannot see drift. Check its sender, or delete it if it is out of use.

  - name: osdre-service
    rules:
      - alert: OsdreDown
        expr: up{job="osdre"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape osdre at {{ $labels.instance }}.
          description: The service is down, or it refuses Prometheus's API key.

      - alert: OsdreStoreDown
        expr: osdre_store_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: osdre at {{ $labels.instance }} cannot read its store.
          description: Monitors take no rows and report no drift until it can. Its log says why.

      # By route, so that probes and scrapes do not dilute the failures of a quiet one.
      - alert: OsdreErrors
        expr: |
          sum by (job, route) (rate(osdre_http_requests_total{status=~"5.."}[5m]))
            / sum by (job, route) (rate(osdre_http_requests_total[5m])) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: osdre fails {{ $value | humanizePercentage }} of requests to {{ $labels.route }}.
          description: Its log says why.

      # A renamed column or a changed type is drift too, but such a batch never reaches a monitor.
      - alert: OsdreRowsRefused
        expr: |
          sum by (job) (rate(osdre_http_requests_total{route="/v1/monitors/{name}/rows", status=~"4.."}[5m]))
            / sum by (job) (rate(osdre_http_requests_total{route="/v1/monitors/{name}/rows"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: osdre refuses {{ $value | humanizePercentage }} of the batches sent to monitors.
          description: Each answer tells its sender what was wrong.
