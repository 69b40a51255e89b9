# SPDX-License-Identifier: GPL-2.0-only

MEMCACHED_LOAD	:= $(PROGRAMS)/load-memcached

$(MEMCACHED_LOAD): selftests/demo/memcached_load.c
	$(call step,CC)
	$(Q)$(CC) $(XT_CPPFLAGS) $(XT_CFLAGS) -o $@ $<

$(TEST_OUT)/tools/memcached_test: | $(MEMCACHED_LOAD) $(PROGRAMS)/memcached-sleds

MEMCACHED_DEMO	:= $(O)/xtracectl $(PROGRAMS)/memcached-sleds $(MEMCACHED_LOAD)

## demo-memcached find out why a running memcached stalls
.PHONY: demo-memcached
demo-memcached:
	$(call need,build demo memcached)
	$(Q)$(MAKE) $(MEMCACHED_DEMO)
	$(Q)selftests/demo/memcached $(MEMCACHED_DEMO) $(O)/memcached.data
