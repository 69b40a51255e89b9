# SPDX-License-Identifier: GPL-2.0-only

REDIS_DEMO	= selftests/demo/redis $(O)/xtracectl $$(scripts/fetch-stock redis)
LUA_NEEDS	:= $(O)/xtracectl $(PROGRAMS)/lua-sleds

.PHONY: demo demo-vm demo-lua

## demo           find out why Debian's redis-server stalls
demo:
	$(call need,build)
	$(Q)$(MAKE) $(O)/xtracectl
	$(Q)$(REDIS_DEMO) $(O)/demo.data 300000 -d 5s

## demo-vm        the same in a guest, through the module
demo-vm:
	$(call need,build vm)
	$(Q)$(MAKE) $(O)/xtracectl
	$(Q)O=$(O) selftests/vm/run -- $(REDIS_DEMO) /run/demo.data 30000 -d 10s --backend kmod

## demo-lua       attach to a Lua that has sleds and print its report
demo-lua:
	$(call need,build demo)
	$(Q)$(MAKE) $(LUA_NEEDS)
	$(Q)selftests/demo/lua $(LUA_NEEDS) $(O)/demo.data
