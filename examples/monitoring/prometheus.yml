# In this directory: prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster: the alerts and the dashboard tell clusters apart by job.
  - job_name: kserve
    authorization:
      # The value of --metrics-token, or a copy of the file of this name in kserve's data directory. All
      # targets of a job need the same. Leave the section out for a kserve that has no token.
      credentials_file: metrics-token
    static_configs:
      # The --http address of every process, controllers included.
      - targets: ["127.0.0.1:9080"]
