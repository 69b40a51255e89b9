# SPDX-License-Identifier: GPL-2.0-only
#
# The programs that read exports. Tests find those from the cache by this link.

$(TEST_OUT)/consumers: FORCE
	$(Q)scripts/fetch-consumers
	@mkdir -p $(@D) && ln -sfn $(XTRACE_CACHE)/consumers $@

$(patsubst %,$(TEST_OUT)/tools/%_test,export otlp page prometheus speedscope): \
	| $(TEST_OUT)/consumers
