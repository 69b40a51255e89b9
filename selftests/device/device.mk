# SPDX-License-Identifier: GPL-2.0-only

TORTURE_SECONDS	?= 1200
TORTURE_CYCLES	?= 100000
TORTURE_SEED	?= $(shell date +%s)
TORTURE_KERNEL	?= debug
# When to call it a hang, however few cycles a slow machine has done by then.
TORTURE_TIMEOUT	?= $(shell echo $$((3 * $(TORTURE_SECONDS) + 10800)))

TORTURE		:= $(TEST_OUT)/device/torture_test

.PHONY: torture run-torture

## torture        twenty minutes of random abuse under KASAN, lockdep and kmemleak
torture:
	$(call need,build test vm)
	$(Q)$(MAKE) run-torture

run-torture: $(TORTURE) $(O)/xtracectl \
		$(addprefix $(TEST_OUT)/targets/,puppet libpuppet.so)
	$(Q)O=$(O) selftests/vm/run --kernel $(TORTURE_KERNEL) \
		--timeout $(TORTURE_TIMEOUT) -- $(abspath $(TORTURE)) \
		$(TORTURE_SECONDS) $(TORTURE_CYCLES) $(TORTURE_SEED) \
		$(TORTURE_ROUNDS)
