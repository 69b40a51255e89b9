# SPDX-License-Identifier: GPL-2.0-only

GO_ROOT	:= $(XTRACE_CACHE)/consumers/go
GO_TOOL	:= GOROOT=$(GO_ROOT) $(GO_ROOT)/bin/go tool

$(TEST_OUT)/targets/gopher: selftests/targets/gopher.go | $(TEST_OUT)/consumers
	$(call step,GO)
	$(Q)$(GO_TOOL) compile -p main -o $@.o $<
	$(Q)$(GO_TOOL) link -o $@ $@.o

$(TEST_OUT)/tools/detours_test $(TEST_OUT)/tools/uprobes_test: | $(TEST_OUT)/targets/gopher
