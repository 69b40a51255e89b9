# SPDX-License-Identifier: GPL-2.0-only

# As a server is built for production: optimised, with no sleds.
$(PROGRAMS)/casebook-store: selftests/casebook/store.cc
	$(call step,CXX)
	$(Q)g++ -O2 -g -pthread -o $@ $<

CASEBOOK_NEEDS	:= $(O)/xtracectl $(PROGRAMS)/casebook-store \
	$(addprefix $(PROGRAMS)/stock-,redis nginx postgres sqlite memcached)

## casebook       score "why" on planted incidents; ONLY=glob and RUNS=n narrow it
.PHONY: casebook
casebook:
	$(call need,build casebook)
	$(Q)$(MAKE) -s ONLY= $(CASEBOOK_NEEDS)
	$(Q)set -f; selftests/casebook/run --build $(O) $(RUNS:%=--runs %) $(ONLY)
