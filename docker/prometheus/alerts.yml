# Replicas on one store report the same monitors, so `max by` makes one alert of them. The labels
# `namespace` and `service`, which the Prometheus Operator adds, keep separate installations apart.
#
# A failed scrape takes every series away, so an alert would resolve and then fire anew.
# `keep_firing_for`, which needs Prometheus 2.42, carries it over a restart.
groups:
  - name: osdre-monitors
    rules:
      # No `for`: the monitor has already judged it, at its own rate of false incidents. The gauge
      # leaves out what is muted or acknowledged. The second gauge catches an incident that opened
      # and ended between two scrapes. The last part keeps the page open through a longer outage,
      # in which no replica can say whether the incident has ended.
      - alert: OsdreIncident
        expr: |
          max by (job, namespace, service, monitor, kind, column) (
            osdre_incidents_open > 0
              or osdre_incidents_just_opened
              or (
                ALERTS{alertname="OsdreIncident"}
                  and on (job, namespace, service) up
                  unless on (job, namespace, service) osdre_store_up == 1
              )
          )
        keep_firing_for: 3m
        labels:
          severity: critical
        annotations:
          summary: >-
            Monitor {{ $labels.monitor }} has a {{ $labels.kind }} incident
            {{- with $labels.column }} in column {{ . }}{{ end }}.
          description: The osdre dashboard says what changed, and in which segment.

      # No `for`: the detector has already waited for its evidence, at the monitor's own rate of
      # false alarms. The counter catches an alarm that opened and resolved between two scrapes.
      - alert: OsdreDrift
        expr: |
          max by (job, namespace, service, monitor) (osdre_drift_alarm) == 1
            or max by (job, namespace, service, monitor) (increase(osdre_alarms_total[5m])) > 0
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: The rows of monitor {{ $labels.monitor }} have drifted from the reference.
          description: >-
            {{ with printf "max(osdre_alarm_change_timestamp_seconds{job=%q, namespace=%q, service=%q, monitor=%q})" $labels.job $labels.namespace $labels.service $labels.monitor | query -}}
            The change began at about {{ . | first | value | humanizeTimestamp }}.
            {{- else -}}
            The alarm has resolved; the osdre dashboard shows it.
            {{- end }}
            {{- with printf "sort_desc(topk(3, max by (column) (osdre_alarm_column_kl_nats{job=%q, namespace=%q, service=%q, monitor=%q})))" $labels.job $labels.namespace $labels.service $labels.monitor | query }}
            Columns that moved:
            {{- range $i, $column := . }}{{ if $i }},{{ end }}
            {{ label "column" $column }} ({{ value $column | printf "%.2g" }} nats)
            {{- end }}.
            {{- end }}

      # For the silence that is no incident, as of a monitor that has yet to learn its usual gap.
      # The limit follows the monitor's own stream, and is always over a day.
      - alert: OsdreMonitorStale
        expr: |
          time() - max by (job, namespace, service, monitor) (osdre_monitor_last_row_timestamp_seconds)
            > max by (job, namespace, service, monitor) (osdre_monitor_stale_after_seconds)
            unless on (job, namespace, service, monitor) osdre_incidents_open{kind="silence"} > 0
        keep_firing_for: 3m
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

      # With no pod there is no target, and so no `up` to be 0.
      - alert: OsdreAbsent
        expr: absent(up{job="osdre"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has no osdre to scrape.
          description: Every replica is gone, or the scrape job is not named osdre.

      - alert: OsdreStoreDown
        expr: osdre_store_up == 0
        for: 2m
        keep_firing_for: 3m
        labels:
          severity: critical
        annotations:
          summary: osdre at {{ $labels.instance }} cannot use its store.
          description: Monitors take no rows and report no drift until it can. Its log says why.

      # By route, so that probes and scrapes do not dilute the failures of a quiet one. A store that
      # is down has paged already. An inhibition would let its errors page as soon as it was back.
      - alert: OsdreErrors
        expr: |
          sum by (job, namespace, service, route) (rate(osdre_http_requests_total{status=~"5.."}[5m]))
            / sum by (job, namespace, service, route) (rate(osdre_http_requests_total[5m])) > 0.05
            unless on (job, namespace, service, route) (
              osdre_http_requests_total{route=~"/v1/monitors.*|/ui/.*"}
                and on (job, namespace, service) ALERTS{alertname="OsdreStoreDown", alertstate="firing"}
            )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: osdre fails {{ $value | humanizePercentage }} of requests to {{ $labels.route }}.
          description: Its log says why.

      # For the refusals that are no incident, as of a wrong key or an unknown monitor. The range
      # spans a sender that posts hourly. A 409 only tells a Kafka consumer where to read on.
      - alert: OsdreRowsRefused
        expr: |
          sum by (job, namespace, service) (rate(osdre_http_requests_total{route=~"/v1/monitors/.name./(rows|events)", status=~"4..", status!="409"}[75m]))
            / sum by (job, namespace, service) (rate(osdre_http_requests_total{route=~"/v1/monitors/.name./(rows|events)"}[75m])) > 0.05
            unless on (job, namespace, service) osdre_incidents_open{kind="schema"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: osdre refuses {{ $value | humanizePercentage }} of the batches sent to monitors.
          description: Each answer tells its sender what was wrong.

      # Their senders do not try again. Rows for a monitor that does not exist have no `monitor`.
      - alert: OsdreRowsDropped
        expr: |
          sum by (job, namespace, service, monitor) (
            increase(osdre_monitor_deliveries_total{outcome="dropped"}[1h])
              or increase(osdre_monitor_deliveries_total{monitor!~".+"}[1h])
          ) > 0
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            Scored rows or events have not reached
            {{ with $labels.monitor }}monitor {{ . }}{{ else }}any monitor{{ end }}.
          description: The service's log says why.

      # A warning, since an incident that is stuck there pages through OsdreIncident.
      - alert: OsdreNotificationsStuck
        expr: |
          max by (job, namespace, service) (osdre_notification_wait_seconds) > 600
            or sum by (job, namespace, service) (increase(osdre_notifications_dropped_total[1h])) > 0
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: osdre's notifications have waited for over 10 minutes, or have been given up.
          description: Its log says for which destination, and why.
