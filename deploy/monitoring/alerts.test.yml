# For `promtool test rules`. The source "fine" is idle, has a standby and a short binlog retention, and raises nothing.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'cdc_source_state{source="fine", instance="a", state="streaming"}', values: 1x20}
      - {series: 'cdc_source_state{source="fine", instance="a", state="stopped"}', values: 0x20}
      - {series: 'cdc_source_state{source="fine", instance="b", state="streaming"}', values: 0x20}
      - {series: 'cdc_lag_seconds{source="fine"}', values: 0x20}
      - {series: 'cdc_retries_total{source="fine"}', values: 3x20}
      - {series: 'cdc_dead_letters_total{source="fine"}', values: 7x20}
      - {series: 'cdc_retained_wal_bytes{source="fine"}', values: 1000000x20}
      - {series: 'cdc_checkpoint_expiry_seconds{source="fine"}', values: 3600x20}
      - {series: 'cdc_source_state{source="ill", state="streaming"}', values: 0x20}
      - {series: 'cdc_source_state{source="ill", state="stopped"}', values: 1x20}
      - {series: 'cdc_lag_seconds{source="ill"}', values: 0+60x20}
      - {series: 'cdc_retries_total{source="ill"}', values: 0+5x20}
      - {series: 'cdc_dead_letters_total{source="ill"}', values: 0+1x20}
      - {series: 'cdc_retained_wal_bytes{source="ill"}', values: 6000000000x20}
      - {series: 'cdc_checkpoint_expiry_seconds{source="ill"}', values: 22000-60x20}
      - {series: 'cdc_reconcile_differences{source="fine", kind="repeated"}', values: 2x20}
      - {series: 'cdc_reconcile_missed_runs{source="fine"}', values: 1x20}
      - {series: 'cdc_reconcile_differences{source="ill", kind="unprocessed"}', values: 2x20}
      - {series: 'cdc_reconcile_missed_runs{source="ill"}', values: 0+1x20}
      - {series: 'cdc_archive_lag_seconds{source="fine"}', values: 60x20}
      - {series: 'cdc_archive_expiry_seconds{source="fine"}', values: 3540x20}
      - {series: 'cdc_archive_lag_seconds{source="ill"}', values: 1500+60x20}
      - {series: 'cdc_archive_expiry_seconds{source="ill"}', values: 2100-60x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: CdcDown}
      - eval_time: 30m
        alertname: CdcDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No instance of cdc is being scraped."}
      - eval_time: 20m
        alertname: CdcSourceNotFlowing
        exp_alerts:
          - exp_labels: {severity: critical, source: ill}
            exp_annotations: {summary: "No instance is publishing ill."}
      - eval_time: 20m
        alertname: CdcSourceStopped
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "ill has a problem that someone has to fix."}
      - eval_time: 20m
        alertname: CdcSourceLagging
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "Events of ill wait for over a minute."}
      - eval_time: 20m
        alertname: CdcSourceFlapping
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "ill keeps starting again."}
      - eval_time: 20m
        alertname: CdcDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "ill has new dead letters."}
      - eval_time: 20m
        alertname: CdcRetainedWAL
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "PostgreSQL keeps over 5 GiB of WAL for ill."}
      - eval_time: 20m
        alertname: CdcCheckpointExpiring
        exp_alerts:
          - exp_labels: {severity: critical, source: ill}
            exp_annotations: {summary: "MySQL may purge the binlog that ill needs within six hours."}
      - eval_time: 20m
        alertname: CdcDifferences
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "The table, the topics and the receivers of ill disagree."}
      - eval_time: 20m
        alertname: CdcReconcileFailing
        exp_alerts:
          - exp_labels: {severity: warning, source: ill}
            exp_annotations: {summary: "ill is not being reconciled."}
      - eval_time: 20m
        alertname: CdcArchiveExpiring
        exp_alerts:
          - exp_labels: {severity: critical, source: ill}
            exp_annotations: {summary: "Events of ill have used up half of the topic's retention without being archived."}
