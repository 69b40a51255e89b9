# SPDX-License-Identifier: GPL-2.0-only

SANDBOXER	:= $(TEST_OUT)/targets/sandboxer
SANDBOXERS	:= $(addprefix $(SANDBOXER)-,seccomp strict static)
TEST_TARGETS	+= $(SANDBOXERS)

$(SANDBOXER)-seccomp: TARGET_FLAGS = -DBY_SECCOMP
$(SANDBOXER)-strict: TARGET_FLAGS = -DBY_STRICT_MODE -fno-plt
$(SANDBOXER)-static: TARGET_FLAGS = -static
$(SANDBOXERS): selftests/targets/sandboxer.c
	$(build-target)

$(TEST_OUT)/targets/tableless: SLED_FLAGS = -fno-asynchronous-unwind-tables \
	-fno-unwind-tables -g0
