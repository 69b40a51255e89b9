# SPDX-License-Identifier: GPL-2.0-only
#
# Example alerts for Prometheus. They expect the scrape job to be called xtrace.

groups:
  - name: xtrace-latency
    rules:
      - record: rule_function:xtrace_function_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (le, rule, function)
            (rate(xtrace_function_duration_seconds_bucket[5m])))

      - alert: XtraceFunctionSlowedDown
        expr: |
          rule_function:xtrace_function_duration_seconds:p99_5m > 0.001
          and
          rule_function:xtrace_function_duration_seconds:p99_5m
            > 3 * rule_function:xtrace_function_duration_seconds:p99_5m offset 1h
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The p99 of {{ $labels.function }} in {{ $labels.rule }} has tripled in an hour.

      - alert: XtraceSlowCalls
        expr: rate(xtrace_slow_calls_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Triggers keep firing; see /var/lib/xtrace/{{ $labels.rule }} on {{ $labels.instance }}.

  - name: xtrace-health
    rules:
      - alert: XtraceDown
        expr: up{job="xtrace"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: xtraced on {{ $labels.instance }} does not answer.

      - alert: XtraceRulesInvalid
        expr: xtrace_rules_valid == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Old rules are in force on {{ $labels.instance }}; run xtraced --check.

      # The counter alone would miss a process that failed before the first scrape.
      - alert: XtraceCannotAttach
        expr: xtrace_untraced_processes > 0 or increase(xtrace_attach_failures_total[15m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A process of {{ $labels.rule }} on {{ $labels.instance }} is not traced; see the journal.

      - alert: XtraceRuleMatchesNothing
        expr: xtrace_attachments + xtrace_untraced_processes == 0 unless increase(xtrace_attaches_total[15m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No process on {{ $labels.instance }} matches {{ $labels.rule }}; run xtraced --check.

      - alert: XtracePatternMatchesNothing
        expr: xtrace_unmatched_pattern == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: In {{ $labels.rule }} on {{ $labels.instance }}, {{ $labels.pattern }} of {{ $labels.key }} matches nothing.

      - alert: XtraceSpansDropped
        expr: increase(xtrace_otlp_dropped_calls_total[15m]) > 0 or (xtrace_otlp_dropped_calls_total > 0 and xtrace_otlp_sent_spans_total == 0)
        labels:
          severity: warning
        annotations:
          summary: Spans from {{ $labels.instance }} do not reach the collector; see the journal.

      - alert: XtraceLosingEvents
        expr: rate(xtrace_lost_events_total[5m]) > 0.01 * rate(xtrace_events_total[5m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of the events of {{ $labels.rule }} on {{ $labels.instance }} are lost; raise buffer-size.

      - alert: XtraceFunctionsDropped
        expr: xtrace_dropped_functions > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: The budget of {{ $labels.rule }} on {{ $labels.instance }} has dropped functions.
