# SPDX-License-Identifier: GPL-2.0-only
#
# For "promtool test rules": each alert is first quiet, and then fires.

rule_files: [../../service/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'xtrace_function_duration_seconds_bucket{rule="shop",function="order",le="0.001"}', values: 0+100x70 7000x30 }
      - { series: 'xtrace_function_duration_seconds_bucket{rule="shop",function="order",le="0.1"}', values: 0+100x100 }
      - { series: 'xtrace_function_duration_seconds_bucket{rule="shop",function="order",le="+Inf"}', values: 0+100x100 }
    alert_rule_test:
      - { alertname: XtraceFunctionSlowedDown, eval_time: 69m }
      - alertname: XtraceFunctionSlowedDown
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, rule: shop, function: order }
            exp_annotations:
              summary: The p99 of order in shop has tripled in an hour.

  - interval: 1m
    input_series:
      - { series: 'xtrace_slow_calls_total{instance="a",rule="shop"}', values: 0+1x20 20+100x20 }
    alert_rule_test:
      - { alertname: XtraceSlowCalls, eval_time: 20m }
      - alertname: XtraceSlowCalls
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop }
            exp_annotations:
              summary: Triggers keep firing; see /var/lib/xtrace/shop on a.

  - interval: 1m
    input_series:
      - { series: 'up{job="xtrace",instance="a"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: XtraceDown, eval_time: 10m }
      - alertname: XtraceDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, job: xtrace, instance: a }
            exp_annotations:
              summary: xtraced on a does not answer.

  - interval: 1m
    input_series:
      - { series: 'xtrace_rules_valid{instance="a"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: XtraceRulesInvalid, eval_time: 10m }
      - alertname: XtraceRulesInvalid
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Old rules are in force on a; run xtraced --check.

  # It failed before the first scrape.
  - interval: 1m
    input_series:
      - { series: 'xtrace_attach_failures_total{instance="a",rule="shop"}', values: 1x30 }
      - { series: 'xtrace_untraced_processes{instance="a",rule="shop"}', values: 1x30 }
    alert_rule_test:
      - { alertname: XtraceCannotAttach, eval_time: 1m }
      - alertname: XtraceCannotAttach
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop }
            exp_annotations:
              summary: A process of shop on a is not traced; see the journal.

  # It has ended since.
  - interval: 1m
    input_series:
      - { series: 'xtrace_attach_failures_total{instance="a",rule="shop"}', values: 0x10 1x10 }
      - { series: 'xtrace_untraced_processes{instance="a",rule="shop"}', values: 0x20 }
    alert_rule_test:
      - { alertname: XtraceCannotAttach, eval_time: 10m }
      - alertname: XtraceCannotAttach
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop }
            exp_annotations:
              summary: A process of shop on a is not traced; see the journal.

  # At first, brief processes come and go between the scrapes.
  - interval: 1m
    input_series:
      - { series: 'xtrace_attachments{instance="a",rule="shop"}', values: 0x70 }
      - { series: 'xtrace_untraced_processes{instance="a",rule="shop"}', values: 0x70 }
      - { series: 'xtrace_attaches_total{instance="a",rule="shop"}', values: 0+1x30 30x40 }
    alert_rule_test:
      - { alertname: XtraceRuleMatchesNothing, eval_time: 30m }
      - alertname: XtraceRuleMatchesNothing
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop }
            exp_annotations:
              summary: No process on a matches shop; run xtraced --check.

  - interval: 1m
    input_series:
      - { series: 'xtrace_unmatched_pattern{instance="a",rule="shop",key="exclude",pattern="prise"}', values: 1x20 }
    alert_rule_test:
      - { alertname: XtracePatternMatchesNothing, eval_time: 14m }
      - alertname: XtracePatternMatchesNothing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop, key: exclude, pattern: prise }
            exp_annotations:
              summary: In shop on a, prise of exclude matches nothing.

  - interval: 1m
    input_series:
      - { series: 'xtrace_otlp_dropped_calls_total{instance="a"}', values: 3x10 4x10 }
      - { series: 'xtrace_otlp_sent_spans_total{instance="a"}', values: 9x20 }
    alert_rule_test:
      - { alertname: XtraceSpansDropped, eval_time: 10m }
      - alertname: XtraceSpansDropped
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Spans from a do not reach the collector; see the journal.

  - interval: 1m
    input_series:
      - { series: 'xtrace_events_total{instance="a",rule="shop"}', values: 0+200x40 }
      - { series: 'xtrace_lost_events_total{instance="a",rule="shop"}', values: 0+1x20 20+10x20 }
    alert_rule_test:
      - { alertname: XtraceLosingEvents, eval_time: 20m }
      - alertname: XtraceLosingEvents
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, rule: shop }
            exp_annotations:
              summary: Over 1% of the events of shop on a are lost; raise buffer-size.

  - interval: 1m
    input_series:
      - { series: 'xtrace_dropped_functions{instance="a",rule="shop"}', values: 3x70 }
    alert_rule_test:
      - { alertname: XtraceFunctionsDropped, eval_time: 59m }
      - alertname: XtraceFunctionsDropped
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: info, instance: a, rule: shop }
            exp_annotations:
              summary: The budget of shop on a has dropped functions.
