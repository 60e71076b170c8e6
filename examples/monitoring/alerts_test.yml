# Each cluster is well for ten minutes, and then is not. An alert must be silent until its time is up.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="kserve",instance="a"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: KserveUnreachable, eval_time: 10m}
      - alertname: KserveUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve, instance: a}
            exp_annotations:
              summary: "Prometheus cannot scrape a."
              description: "The process is down, or the address or the token is wrong."

  - interval: 1m
    input_series:
      - {series: 'kserve_node_up{job="kserve",node="2"}', values: 1x9 0x30}
    alert_rule_test:
      - {alertname: KserveNodeDown, eval_time: 10m}
      - alertname: KserveNodeDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve, node: "2"}
            exp_annotations:
              summary: "Node 2 is not running."
              description: "Its process lives. See its log, and kserve fault list."

  - interval: 1m
    input_series:
      - {series: 'kserve_quorum_is_leader{job="kserve",node="1"}', values: 1x9 0x30}
      - {series: 'kserve_quorum_is_leader{job="kserve",node="2"}', values: 0x40}
    alert_rule_test:
      - {alertname: KserveNoController, eval_time: 10m}
      - alertname: KserveNoController
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve}
            exp_annotations:
              summary: "The cluster has no active controller."
              description: "No leader can be elected and no topic changed until most voters are back."

  - interval: 1m
    input_series:
      - {series: 'kserve_cluster_brokers{job="kserve",state="fenced"}', values: 0x9 1x30}
      - {series: 'kserve_cluster_brokers{job="kserve",state="active"}', values: 3x9 2x30}
    alert_rule_test:
      - {alertname: KserveBrokerFenced, eval_time: 14m}
      - alertname: KserveBrokerFenced
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve}
            exp_annotations:
              summary: "Brokers that have fallen silent: 1."
              description: "They lead nothing and copy nothing until they reach the controller again."

  - interval: 1m
    input_series:
      - {series: 'kserve_cluster_offline_partitions{job="kserve"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: KservePartitionsOffline, eval_time: 10m}
      - alertname: KservePartitionsOffline
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve}
            exp_annotations:
              summary: "Partitions without a leader: 1."
              description: "They can be neither read nor written. kserve_partition_offline names them."

  - interval: 1m
    input_series:
      - {series: 'kserve_cluster_below_minimum_partitions{job="kserve"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: KservePartitionsBelowMinimum, eval_time: 10m}
      - alertname: KservePartitionsBelowMinimum
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve}
            exp_annotations:
              summary: "Partitions below min.insync.replicas: 1."
              description: "They refuse writes with acks=all, and consumers get nothing new."

  - interval: 1m
    input_series:
      - {series: 'kserve_cluster_under_replicated_partitions{job="kserve"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: KservePartitionsUnderReplicated, eval_time: 14m}
      - alertname: KservePartitionsUnderReplicated
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve}
            exp_annotations:
              summary: "Under-replicated partitions: 1."
              description: "They can bear fewer failures. kserve_broker_follower_lag_records shows who is behind."

  - interval: 1m
    input_series:
      - {series: 'kserve_broker_failed_replicas{job="kserve",broker="1"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: KserveReplicasFailed, eval_time: 10m}
      - alertname: KserveReplicasFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve, broker: "1"}
            exp_annotations:
              summary: "Broker 1 has replicas whose log has failed."
              description: "Its log says why. Check its disk."

  - interval: 1m
    input_series:
      - {series: 'kserve_unclean_leader_elections_total{job="kserve",broker="1"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: KserveUncleanElection, eval_time: 9m}
      - alertname: KserveUncleanElection
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: kserve}
            exp_annotations:
              summary: "A replica that was not in sync has been elected."
              description: "Committed records may be lost. The timeline in the console names the partition."

  - interval: 1m
    input_series:
      - {series: 'kserve_isr_shrinks_total{job="kserve",broker="1"}', values: 0x9 1+1x30}
      - {series: 'kserve_isr_shrinks_total{job="kserve",broker="2"}', values: 0x9 900x30}
    alert_rule_test:
      - {alertname: KserveISRFlapping, eval_time: 24m}
      - alertname: KserveISRFlapping
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve, broker: "1"}
            exp_annotations:
              summary: "ISRs led by broker 1 keep shrinking."
              description: "A follower is short of disk or network, or replica.lag.time.max.ms is too low."

  - interval: 1m
    input_series:
      - {series: 'kserve_cluster_imbalanced_partitions{job="kserve"}', values: 10x9 11x30}
      - {series: 'kserve_cluster_partitions{job="kserve"}', values: 100x40}
    alert_rule_test:
      - {alertname: KserveLeadersImbalanced, eval_time: 24m}
      - alertname: KserveLeadersImbalanced
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve}
            exp_annotations:
              summary: "More than a tenth of the partitions are not led by their preferred replica."
              description: "Some brokers do the work of others. Bring all back in sync, or elect the preferred leaders."

  - interval: 1m
    input_series:
      - {series: 'kserve_group_lag_records{job="kserve",group="billing",topic="orders"}', values: 0x9 2000+100x30}
      - {series: 'kserve_group_lag_records{job="kserve",group="catching-up",topic="orders"}', values: 9000-100x40}
    alert_rule_test:
      - {alertname: KserveGroupFallingBehind, eval_time: 24m}
      - alertname: KserveGroupFallingBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve, group: billing, topic: orders}
            exp_annotations:
              summary: "Group billing is falling behind on orders."
              description: "Its consumers are gone, stuck or too slow."

  - interval: 1m
    input_series:
      - {series: 'kserve_transactions_oldest_age_seconds{job="kserve",broker="1"}', values: 1200x9 1260+60x30}
    alert_rule_test:
      - {alertname: KserveTransactionStuck, eval_time: 10m}
      - alertname: KserveTransactionStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve, broker: "1"}
            exp_annotations:
              summary: "A transaction of coordinator 1 has been open for over 20 minutes."
              description: "That is longer than the default transaction.max.timeout.ms allows. Consumers with read_committed wait for it."

  - interval: 1m
    input_series:
      - {series: 'kserve_tier_failing_replicas{job="kserve",broker="1"}', values: 0x9 2x30}
    alert_rule_test:
      - {alertname: KserveTierFailing, eval_time: 19m}
      - alertname: KserveTierFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: kserve, broker: "1"}
            exp_annotations:
              summary: "Broker 1 cannot work with the object store."
              description: "Nothing that is not uploaded is deleted, so its disk is filling. Its log and the console give the cause."
