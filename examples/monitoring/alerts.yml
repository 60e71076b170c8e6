# Alerts for Prometheus. Test a change with: promtool test rules alerts_test.yml
groups:
  - name: kserve
    rules:
      - alert: KserveUnreachable
        expr: up{job=~"kserve.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          description: "The process is down, or the address or the token is wrong."

      - alert: KserveNodeDown
        expr: kserve_node_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Node {{ $labels.node }} is not running."
          description: "Its process lives. See its log, and kserve fault list."

      - alert: KserveNoController
        expr: max by (job) (kserve_quorum_is_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no active controller."
          description: "No leader can be elected and no topic changed until most voters are back."

      - alert: KserveBrokerFenced
        expr: max by (job) (kserve_cluster_brokers{state="fenced"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Brokers that have fallen silent: {{ $value }}."
          description: "They lead nothing and copy nothing until they reach the controller again."

      - alert: KservePartitionsOffline
        expr: max by (job) (kserve_cluster_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions without a leader: {{ $value }}."
          description: "They can be neither read nor written. kserve_partition_offline names them."

      - alert: KservePartitionsBelowMinimum
        expr: max by (job) (kserve_cluster_below_minimum_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partitions below min.insync.replicas: {{ $value }}."
          description: "They refuse writes with acks=all, and consumers get nothing new."

      - alert: KservePartitionsUnderReplicated
        expr: max by (job) (kserve_cluster_under_replicated_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Under-replicated partitions: {{ $value }}."
          description: "They can bear fewer failures. kserve_broker_follower_lag_records shows who is behind."

      - alert: KserveReplicasFailed
        expr: kserve_broker_failed_replicas > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Broker {{ $labels.broker }} has replicas whose log has failed."
          description: "Its log says why. Check its disk."

      - alert: KserveUncleanElection
        expr: sum by (job) (increase(kserve_unclean_leader_elections_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A replica that was not in sync has been elected."
          description: "Committed records may be lost. The timeline in the console names the partition."

      - alert: KserveISRFlapping
        expr: sum by (job, broker) (increase(kserve_isr_shrinks_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "ISRs led by broker {{ $labels.broker }} keep shrinking."
          description: "A follower is short of disk or network, or replica.lag.time.max.ms is too low."

      - alert: KserveLeadersImbalanced
        expr: max by (job) (kserve_cluster_imbalanced_partitions / (kserve_cluster_partitions > 0)) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of the partitions are not led by their preferred replica."
          description: "Some brokers do the work of others. Bring all back in sync, or elect the preferred leaders."

      - alert: KserveGroupFallingBehind
        expr: max by (job, group, topic) (kserve_group_lag_records > 1000 and deriv(kserve_group_lag_records[5m]) > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is falling behind on {{ $labels.topic }}."
          description: "Its consumers are gone, stuck or too slow."

      - alert: KserveTransactionStuck
        expr: kserve_transactions_oldest_age_seconds > 1200
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A transaction of coordinator {{ $labels.broker }} has been open for over 20 minutes."
          description: "That is longer than the default transaction.max.timeout.ms allows. Consumers with read_committed wait for it."

      - alert: KserveTierFailing
        expr: kserve_tier_failing_replicas > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Broker {{ $labels.broker }} cannot work with the object store."
          description: "Nothing that is not uploaded is deleted, so its disk is filling. Its log and the console give the cause."
