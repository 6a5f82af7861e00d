# promtool test rules docker/prometheus/alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: an incident fires once for two replicas, and ends
    interval: 1m
    input_series:
      - series: osdre_incidents_open{job="osdre", instance="a", monitor="flights", kind="values", column="distance"}
        values: 0 1 2 0
      - series: osdre_incidents_open{job="osdre", instance="b", monitor="flights", kind="values", column="distance"}
        values: 0 1 2 0
      - series: osdre_incidents_open{job="osdre", instance="a", monitor="orders", kind="volume", column=""}
        values: _ 1 1 stale
    alert_rule_test:
      - { alertname: OsdreIncident, eval_time: 0m }
      - alertname: OsdreIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job: osdre, monitor: flights, kind: values, column: distance, severity: critical }
            exp_annotations:
              summary: Monitor flights has a values incident in column distance.
              description: The osdre dashboard says what changed, and in which segment.
          - exp_labels: { job: osdre, monitor: orders, kind: volume, severity: critical }
            exp_annotations:
              summary: Monitor orders has a volume incident.
              description: The osdre dashboard says what changed, and in which segment.
      - { alertname: OsdreIncident, eval_time: 6m }

  - name: an incident keeps firing through a failed scrape and a long outage, and then ends
    interval: 1m
    input_series:
      - series: up{job="osdre", instance="a"}
        values: 1 1 0 1 1 0x19 1x10
      - series: osdre_store_up{job="osdre", instance="a"}
        values: 1 1 stale 1 1 stale _x19 1x10
      - series: osdre_incidents_open{job="osdre", instance="a", monitor="orders", kind="source"}
        values: 1 1 stale 1 1 stale _x19 1 stale
    alert_rule_test:
      - alertname: OsdreIncident
        eval_time: 2m
        exp_alerts: &source
          - exp_labels: { job: osdre, monitor: orders, kind: source, severity: critical }
            exp_annotations:
              summary: Monitor orders has a source incident.
              description: The osdre dashboard says what changed, and in which segment.
      - { alertname: OsdreIncident, eval_time: 24m, exp_alerts: *source }
      - { alertname: OsdreIncident, eval_time: 29m }

  - name: alerts keep firing while a pod is replaced, and end if none comes
    interval: 1m
    input_series:
      - series: up{job="osdre", instance="a"}
        values: 1 1 stale
      - series: osdre_incidents_open{job="osdre", instance="a", monitor="orders", kind="source"}
        values: 1 1 stale
    alert_rule_test:
      - { alertname: OsdreIncident, eval_time: 4m, exp_alerts: *source }
      - { alertname: OsdreIncident, eval_time: 5m }

  - name: an incident between two scrapes is not missed
    interval: 1m
    input_series:
      - series: osdre_incidents_just_opened{job="osdre", instance="b", monitor="orders", kind="source"}
        values: _ 1 1 stale
    alert_rule_test:
      - { alertname: OsdreIncident, eval_time: 1m, exp_alerts: *source }
      - { alertname: OsdreIncident, eval_time: 6m }

  - name: monitors of one name in two installations are kept apart
    interval: 1m
    input_series:
      - series: osdre_drift_alarm{job="osdre", namespace="test", service="osdre", monitor="orders"}
        values: 1
      - series: osdre_drift_alarm{job="osdre", namespace="live", service="osdre", monitor="orders"}
        values: 1
      - series: osdre_alarm_change_timestamp_seconds{job="osdre", namespace="test", service="osdre", monitor="orders"}
        values: 10
      - series: osdre_alarm_change_timestamp_seconds{job="osdre", namespace="live", service="osdre", monitor="orders"}
        values: 20
    alert_rule_test:
      - alertname: OsdreDrift
        eval_time: 0m
        exp_alerts:
          - exp_labels: { job: osdre, namespace: test, service: osdre, monitor: orders, severity: warning }
            exp_annotations:
              summary: The rows of monitor orders have drifted from the reference.
              description: The change began at about 1970-01-01 00:00:10 +0000 UTC.
          - exp_labels: { job: osdre, namespace: live, service: osdre, monitor: orders, severity: warning }
            exp_annotations:
              summary: The rows of monitor orders have drifted from the reference.
              description: The change began at about 1970-01-01 00:00:20 +0000 UTC.

  - name: silence and refused batches that are incidents fire nothing else
    interval: 1m
    input_series:
      - series: osdre_monitor_last_row_timestamp_seconds{job="osdre", monitor="idle"}
        values: 0x70
      - series: osdre_monitor_stale_after_seconds{job="osdre", monitor="idle"}
        values: 3600x70
      - series: osdre_incidents_open{job="osdre", monitor="idle", kind="silence"}
        values: 1x70
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="422"}
        values: 0+2x70
      - series: osdre_incidents_open{job="osdre", monitor="renamed", kind="schema", column="age"}
        values: 1x70
    alert_rule_test:
      - { alertname: OsdreMonitorStale, eval_time: 65m }
      - { alertname: OsdreRowsRefused, eval_time: 65m }

  - name: rows that are dropped or have no monitor are told of for an hour
    interval: 1m
    input_series:
      - series: osdre_monitor_deliveries_total{job="osdre", monitor="orders", outcome="dropped"}
        values: 0x5 3x80
      - series: osdre_monitor_deliveries_total{job="osdre", monitor="calm", outcome="refused"}
        values: 0+1x85
      - series: osdre_monitor_deliveries_total{job="osdre", outcome="refused"}
        values: 0x5 1x80
    alert_rule_test:
      - { alertname: OsdreRowsDropped, eval_time: 5m }
      - alertname: OsdreRowsDropped
        eval_time: 7m
        exp_alerts:
          - exp_labels: { job: osdre, monitor: orders, severity: warning }
            exp_annotations:
              summary: Scored rows or events have not reached monitor orders.
              description: The service's log says why.
          - exp_labels: { job: osdre, severity: warning }
            exp_annotations:
              summary: Scored rows or events have not reached any monitor.
              description: The service's log says why.
      - { alertname: OsdreRowsDropped, eval_time: 75m }

  - name: notifications are stuck when one has waited long or is given up
    interval: 1m
    input_series:
      - series: osdre_notification_wait_seconds{job="osdre", instance="a"}
        values: 0+60x11 0x20
      - series: osdre_notifications_dropped_total{job="osdre", instance="a", reason="overflow"}
        values: 0x20 5x10
    alert_rule_test:
      - { alertname: OsdreNotificationsStuck, eval_time: 9m }
      - alertname: OsdreNotificationsStuck
        eval_time: 11m
        exp_alerts: &stuck
          - exp_labels: { job: osdre, severity: warning }
            exp_annotations:
              summary: osdre's notifications have waited for over 10 minutes, or have been given up.
              description: Its log says for which destination, and why.
      - { alertname: OsdreNotificationsStuck, eval_time: 14m, exp_alerts: *stuck }
      - { alertname: OsdreNotificationsStuck, eval_time: 15m }
      - { alertname: OsdreNotificationsStuck, eval_time: 25m, exp_alerts: *stuck }

  - name: drift fires once for two replicas, names the columns, and ends
    interval: 1m
    input_series:
      - series: osdre_drift_alarm{job="osdre", instance="a", monitor="say \"hi\""}
        values: 0 0 1 1 0 0
      - series: osdre_drift_alarm{job="osdre", instance="b", monitor="say \"hi\""}
        values: 0 0 1 1 0 0
      - series: osdre_drift_alarm{job="osdre", instance="a", monitor="calm"}
        values: 0x5
      - series: osdre_alarm_column_kl_nats{job="osdre", monitor="say \"hi\"", column="age"}
        values: 0.25x5
      - series: osdre_alarm_column_kl_nats{job="osdre", monitor="say \"hi\"", column="price"}
        values: 1.5x5
      - series: osdre_alarm_change_timestamp_seconds{job="osdre", monitor="say \"hi\""}
        values: 90x5
      - series: osdre_alarm_column_kl_nats{job="osdre", monitor="calm", column="another"}
        values: 9x5
    alert_rule_test:
      - { alertname: OsdreDrift, eval_time: 1m }
      - alertname: OsdreDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: osdre, monitor: say "hi", severity: warning }
            exp_annotations:
              summary: The rows of monitor say "hi" have drifted from the reference.
              description: >-
                The change began at about 1970-01-01 00:01:30 +0000 UTC.
                Columns that moved: price (1.5 nats), age (0.25 nats).
      - { alertname: OsdreDrift, eval_time: 7m }

  - name: an alarm between two scrapes is not missed
    interval: 1m
    input_series:
      - series: osdre_drift_alarm{job="osdre", monitor="orders"}
        values: 0x10
      - series: osdre_alarms_total{job="osdre", monitor="orders"}
        values: 3 3 4x8
    alert_rule_test:
      - { alertname: OsdreDrift, eval_time: 1m }
      - alertname: OsdreDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: osdre, monitor: orders, severity: warning }
            exp_annotations:
              summary: The rows of monitor orders have drifted from the reference.
              description: The alarm has resolved; the osdre dashboard shows it.
      - { alertname: OsdreDrift, eval_time: 10m }

  - name: a monitor is stale after its own limit, and stays so through a failed scrape
    interval: 1m
    input_series:
      - series: osdre_monitor_last_row_timestamp_seconds{job="osdre", monitor="idle"}
        values: 0x61 stale 0x7
      - series: osdre_monitor_stale_after_seconds{job="osdre", monitor="idle"}
        values: 3600x61 stale 3600x7
      - series: osdre_monitor_last_row_timestamp_seconds{job="osdre", monitor="nightly"}
        values: 0x70
      - series: osdre_monitor_stale_after_seconds{job="osdre", monitor="nightly"}
        values: 93600x70
    alert_rule_test:
      - { alertname: OsdreMonitorStale, eval_time: 59m }
      - alertname: OsdreMonitorStale
        eval_time: 62m
        exp_alerts:
          - exp_labels: { job: osdre, monitor: idle, severity: warning }
            exp_annotations:
              summary: Monitor idle has had no rows for 1h 1m 0s.
              description: It cannot see drift. Check its sender, or delete it if it is out of use.

  - name: the loss of every pod fires
    interval: 1m
    input_series:
      - series: up{job="osdre", instance="a"}
        values: 1 1 stale
    alert_rule_test:
      - { alertname: OsdreAbsent, eval_time: 3m }
      - alertname: OsdreAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: osdre, severity: critical }
            exp_annotations:
              summary: Prometheus has no osdre to scrape.
              description: Every replica is gone, or the scrape job is not named osdre.

  - name: a sender that posts hourly and is refused fires
    interval: 1m
    input_series:
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="401"}
        values: 0x9 1x59 2x59
    alert_rule_test:
      - alertname: OsdreRowsRefused
        eval_time: 65m
        exp_alerts:
          - exp_labels: { job: osdre, severity: warning }
            exp_annotations:
              summary: osdre refuses 100% of the batches sent to monitors.
              description: Each answer tells its sender what was wrong.

  - name: a lasting outage fires, and a restart does not
    interval: 1m
    input_series:
      - series: up{job="osdre", instance="a"}
        values: 1 0 1 0 0 0
      - series: up{job="another", instance="c"}
        values: 0x5
      - series: osdre_store_up{job="osdre", instance="b"}
        values: 1 0 1 0 0 0
    alert_rule_test:
      - { alertname: OsdreDown, eval_time: 1m }
      - { alertname: OsdreStoreDown, eval_time: 1m }
      - alertname: OsdreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: osdre, instance: a, severity: critical }
            exp_annotations:
              summary: Prometheus cannot scrape osdre at a.
              description: The service is down, or it refuses Prometheus's API key.
      - alertname: OsdreStoreDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: osdre, instance: b, severity: critical }
            exp_annotations:
              summary: osdre at b cannot use its store.
              description: Monitors take no rows and report no drift until it can. Its log says why.

  - name: a store that is down pages once, and hides no errors that are not its own
    interval: 1m
    input_series:
      - series: osdre_store_up{job="osdre", instance="a"}
        values: 0x15 1x10
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="503"}
        values: 0+5x15 75x10
      - series: osdre_http_requests_total{job="osdre", route="/v1/models/{name}/score", status="500"}
        values: 0+5x25
    alert_rule_test:
      - alertname: OsdreErrors
        eval_time: 14m
        exp_alerts: &scoring
          - exp_labels: { job: osdre, route: "/v1/models/{name}/score", severity: critical }
            exp_annotations:
              summary: osdre fails 100% of requests to /v1/models/{name}/score.
              description: Its log says why.
      - { alertname: OsdreErrors, eval_time: 17m, exp_alerts: *scoring }

  - name: lasting errors fire beside a busy route, and one burst does not
    interval: 1m
    input_series:
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="200"}
        values: 0+7x20
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="422"}
        values: 0+2x20
      - series: osdre_http_requests_total{job="osdre", route="/v1/monitors/{name}/rows", status="503"}
        values: 0+1x20
      - series: osdre_http_requests_total{job="osdre", route="/readyz", status="200"}
        values: 0+100x20
      - series: osdre_http_requests_total{job="osdre", route="/readyz", status="503"}
        values: 0x8 500x11
    alert_rule_test:
      - { alertname: OsdreErrors, eval_time: 9m }
      - { alertname: OsdreRowsRefused, eval_time: 9m }
      - alertname: OsdreErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: { job: osdre, route: "/v1/monitors/{name}/rows", severity: critical }
            exp_annotations:
              summary: osdre fails 10% of requests to /v1/monitors/{name}/rows.
              description: Its log says why.
      - alertname: OsdreRowsRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: { job: osdre, severity: warning }
            exp_annotations:
              summary: osdre refuses 20% of the batches sent to monitors.
              description: Each answer tells its sender what was wrong.
