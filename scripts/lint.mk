# SPDX-License-Identifier: GPL-2.0-only

LINT = XTRACE_CFLAGS='$(XT_CPPFLAGS) $(TEST_CPPFLAGS) $(PORT_LINT_FLAGS)' \
       BPF_CFLAGS='$(BPF_CFLAGS)' KBUILD_FLAGS='$(KBUILD_FLAGS)' \
       OTHER_ARCHES='$(OTHER_ARCHES)' \
       LLVM_SUFFIX=$(LLVM_SUFFIX) ARCH=$(ARCH) O=$(O) scripts/lint

PORT_LINT_FLAGS = $(if $(FOREIGN),$(CLANG_TARGET) $(SYSROOT_FLAGS) $(SDT_FLAGS))

.PHONY: lint run-lint format

## lint           run every linter; FILES=... checks only those files
lint:
	$(call need,build lint vm cross-arm64 cross-arm)
	$(Q)status=0; $(MAKE) run-lint || status=1; \
	for arch in $(filter arm%,$(if $(FOREIGN),,$(OTHER_ARCHES))); do \
		$(MAKE) $(call port,$$arch) run-lint || status=1; \
	done; exit $$status

run-lint:
	$(Q)$(LINT) $(FILES)

## format         lay out the C sources, or only FILES=...
format:
	$(Q)$(LINT) --format $(FILES)
