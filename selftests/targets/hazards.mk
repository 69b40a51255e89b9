# SPDX-License-Identifier: GPL-2.0-only

# clang compiles against musl's headers, and musl's own wrapper links.
MUSL_INCLUDE	= /usr/include/$(ARCH)-linux-musl

TEST_TARGETS += $(addprefix $(TEST_OUT)/targets/,workers-musl \
		workers-musl-static libplugin-b.so)

$(TEST_OUT)/targets/workers-musl.o: TARGET_FLAGS = -c -fPIE -nostdlibinc \
	-isystem $(MUSL_INCLUDE) -Wno-unused-command-line-argument
$(TEST_OUT)/targets/workers-musl.o: selftests/targets/workers.c $(TARGET_HEADERS)
	$(build-target)

$(TEST_OUT)/targets/workers-musl $(TEST_OUT)/targets/workers-musl-static: \
		$(TEST_OUT)/targets/workers-musl.o
	$(call step,LD)
	$(Q)musl-gcc $(if $(filter %-static,$@),-static) -o $@ $<

$(TEST_OUT)/targets/libplugin-b.so: TARGET_FLAGS = -DPLUGIN=b
$(TEST_OUT)/targets/libplugin-b.so: selftests/targets/libplugin.c $(TARGET_HEADERS)
	$(build-target)

$(TEST_OUT)/targets/registers: selftests/targets/registers-$(ARCH).S \
	selftests/targets/sleds.inc
