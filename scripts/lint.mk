# SPDX-License-Identifier: GPL-2.0-only

LINT = XTRACE_CFLAGS='$(XT_CPPFLAGS) $(TEST_CPPFLAGS)' \
       BPF_CFLAGS='$(BPF_CFLAGS)' \
       LLVM_SUFFIX=$(LLVM_SUFFIX) ARCH=$(ARCH) O=$(O) scripts/lint

.PHONY: lint run-lint format

## lint           run every linter; FILES=... checks only those files
lint:
	$(call need,build lint vm)
	$(Q)$(MAKE) run-lint

run-lint:
	$(Q)$(LINT) $(FILES)

## format         lay out the C sources, or only FILES=...
format:
	$(Q)$(LINT) --format $(FILES)
