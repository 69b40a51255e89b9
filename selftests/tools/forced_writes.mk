# SPDX-License-Identifier: GPL-2.0-only

$(TEST_OUT)/tools/forced_writes_test: | $(patsubst %,$(TEST_OUT)/behaviour/%_test, \
	control death detours_control detours_tracer)
