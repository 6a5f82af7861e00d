global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: osdre
    authorization:
      credentials_file: api-key # docker-compose.yml writes it from OSDRE_API_KEY
    static_configs:
      - targets: [osdre:8000]
