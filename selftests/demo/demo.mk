# SPDX-License-Identifier: GPL-2.0-only

DEMO_NEEDS	:= $(O)/xtracectl $(PROGRAMS)/lua-sleds
DEMO		:= selftests/demo/run $(DEMO_NEEDS)

.PHONY: demo demo-vm

## demo           attach to a running Lua and print its report
demo:
	$(call need,build demo)
	$(Q)$(MAKE) $(DEMO_NEEDS)
	$(Q)$(DEMO) $(O)/demo.data

## demo-vm        the same in a guest, through the module
demo-vm:
	$(call need,build demo vm)
	$(Q)$(MAKE) $(DEMO_NEEDS)
	$(Q)O=$(O) selftests/vm/run -- $(DEMO) /run/demo.data --backend kmod
