# SPDX-License-Identifier: GPL-2.0-only

# clang compiles against musl's headers, and GCC links as musl's wrapper would.
MUSL_TRIPLE	:= $(subst gnu,musl,$(TRIPLE))
MUSL_CFLAGS	:= -c -fPIE -nostdlibinc -Wno-unused-command-line-argument \
		   -isystem $(USERLAND)/usr/include/$(MUSL_TRIPLE) \
		   $(if $(filter arm64,$(ARCH)),-mno-outline-atomics)
MUSL_SPECS	:= $(TEST_OUT)/targets/musl.specs
MUSL_LINK	= $(CC) -specs $(MUSL_SPECS)

$(MUSL_SPECS): | $(USERLAND)
	$(Q)mkdir -p $(@D) && sed 's|/usr/|$(USERLAND)&|g' \
		$(USERLAND)/usr/lib/$(MUSL_TRIPLE)/musl-gcc.specs > $@

TEST_TARGETS += $(addprefix $(TEST_OUT)/targets/,workers-musl \
		workers-musl-static libplugin-b.so)

$(TEST_OUT)/targets/workers-musl.o: TARGET_FLAGS = $(MUSL_CFLAGS)
$(TEST_OUT)/targets/workers-musl.o: selftests/targets/workers.c $(TARGET_HEADERS) \
		| $(MUSL_SPECS)
	$(build-target)

$(TEST_OUT)/targets/workers-musl $(TEST_OUT)/targets/workers-musl-static: \
		$(TEST_OUT)/targets/workers-musl.o
	$(call step,LD)
	$(Q)$(MUSL_LINK) $(if $(filter %-static,$@),$(STATIC)) -o $@ $<

$(TEST_OUT)/targets/libplugin-b.so: TARGET_FLAGS = -DPLUGIN=b
$(TEST_OUT)/targets/libplugin-b.so: selftests/targets/libplugin.c $(TARGET_HEADERS)
	$(build-target)

$(TEST_OUT)/targets/registers: selftests/targets/registers-$(ARCH).S \
	selftests/targets/sleds.inc

# <sys/sdt.h> is the same for every architecture.
SDT_FLAGS	:= -idirafter /usr/include/$(triple.$(HOST_ARCH))
$(TEST_OUT)/targets/orders $(TEST_OUT)/targets/probed: private TARGET_FLAGS = $(SDT_FLAGS)
