# SPDX-License-Identifier: GPL-2.0-only
#
# For "promtool test rules": all is well for 70 minutes, and then nothing is.

rule_files: [../../service/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: xtrace_function_duration_seconds_bucket{le="0.001"}
        values: 0+100x70 7000x70
      - series: xtrace_function_duration_seconds_bucket{le="0.1"}
        values: 0+100x140
      - series: xtrace_function_duration_seconds_bucket{le="+Inf"}
        values: 0+100x140
      - series: xtrace_events_total
        values: 0+200x140
      - series: xtrace_lost_events_total
        values: 0+1x70 70+10x70
      - series: xtrace_slow_calls_total
        values: 0+1x70 70+100x70
      - series: xtrace_attach_failures_total
        values: 0x70 0+1x70
      - series: xtrace_dropped_functions
        values: 0x70 3x70
      - series: xtrace_rules_valid
        values: 1x70 0x70
      - series: up{job="xtrace"}
        values: 1x70 0x70
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 69m
        exp_samples: []
      - expr: count(count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h])))
        eval_time: 135m
        exp_samples: [{ labels: "{}", value: 7 }]
