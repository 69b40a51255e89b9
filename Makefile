# SPDX-License-Identifier: GPL-2.0-only
#
# "make help" lists the targets. The rules are in scripts/*.mk and
# selftests/Makefile.

include scripts/toolchain.mk

ifeq ($(origin O),undefined)
O		:= build$(if $(FOREIGN),/$(ARCH))
XTRACE_CACHE	?= build/cache
endif
XTRACE_CACHE	?= $(O)/cache

override XTRACE_CACHE := $(abspath $(XTRACE_CACHE))
export XTRACE_CACHE

.PHONY: all clean distclean help
all:

include scripts/common.mk
include $(filter-out $(MAKEFILE_LIST),$(sort $(wildcard scripts/*.mk)))
-include selftests/Makefile

clean:
	$(Q)rm -rf $(filter-out $(O)/cache,$(wildcard $(O)/*))

distclean: clean
	$(Q)rm -rf $(O)/cache

help:
	@sed -n 's/^## //p' $(filter-out %.d,$(MAKEFILE_LIST))

## clean          remove what was built, but keep the cache
## distclean      remove $(O)/cache too
