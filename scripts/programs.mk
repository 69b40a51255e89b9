# SPDX-License-Identifier: GPL-2.0-only
#
# Real programs for tests, benchmarks and the demonstration to depend on:
# $(PROGRAMS)/lua-VARIANT and $(PROGRAMS)/memcached-VARIANT.

PROGRAMS	:= $(O)/programs

XRAY_FLAGS	:= -fxray-instrument -fxray-instruction-threshold=1
SLED_FLAGS	:= $(XRAY_FLAGS) -fno-xray-link-deps

# On ARM32, clang forgets the sleds when it places constants, and a large function
# then fails with "out of range pc-relative fixup value". Only position-independent
# code loads its addresses from such constants.
program-flags.arm := -fno-pie -no-pie -Wno-unused-command-line-argument

# No sleds; sleds alone; sleds and XRay's runtime; mcount calls for uftrace.
variant-plain	= $(CLANG) $(CLANG_TARGET) -O2 -g $(program-flags.$(ARCH))
variant-sleds	= $(variant-plain) $(SLED_FLAGS)
variant-xray	= $(variant-plain) $(XRAY_FLAGS)
variant-pg	= $(variant-plain) -pg

build-program = $(Q)scripts/build-program $(1) $@ \
	$(or $(variant-$*),$(error $@: there is no variant "$*"))

$(PROGRAMS)/lua-%:
	$(call build-program,lua)

$(PROGRAMS)/memcached-%:
	$(call build-program,memcached)

# A link to the folder of commands that run Debian's own build.
$(PROGRAMS)/stock-%: FORCE
	$(Q)mkdir -p $(@D) && bin=$$(scripts/fetch-stock $*) && ln -sfn "$$bin" $@
