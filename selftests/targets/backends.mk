# SPDX-License-Identifier: GPL-2.0-only

STARTERS	:= $(addprefix $(TEST_OUT)/targets/starter-,static \
		   $(if $(HAS_STATIC_PIE),static-pie))
TEST_TARGETS	+= $(STARTERS) $(addprefix $(TEST_OUT)/targets/,starter-musl \
		   confined-static $(if $(filter %64,$(ARCH)),idle32))

$(TEST_OUT)/targets/starter: private TARGET_LDLIBS = -L$(@D) -learly \
	-Wl,-rpath,'$$ORIGIN'
$(TEST_OUT)/targets/starter: $(TEST_OUT)/targets/libearly.so

$(STARTERS): TARGET_FLAGS = $(if $(filter %-pie,$@),-static-pie,$(STATIC))
$(STARTERS): selftests/targets/libearly.c selftests/targets/starter.c \
		$(TARGET_HEADERS)
	$(build-target)

$(TEST_OUT)/targets/%.musl.o: TARGET_FLAGS = $(MUSL_CFLAGS)
$(TEST_OUT)/targets/%.musl.o: selftests/targets/%.c $(TARGET_HEADERS) \
		| $(TEST_OUT)/targets/musl.specs
	$(build-target)

$(TEST_OUT)/targets/starter-musl: \
		$(addprefix $(TEST_OUT)/targets/,libearly.musl.o starter.musl.o)
	$(call step,LD)
	$(Q)$(MUSL_LINK) -o $@ $^

narrow.x86_64	:= -m32
narrow.arm64	:= --target=$(triple.arm) -fuse-ld=lld

$(TEST_OUT)/targets/idle32: selftests/targets/idle32.S
	$(call step,CC)
	$(Q)$(CLANG) $(narrow.$(ARCH)) -nostdlib -static -o $@ $<

$(TEST_OUT)/targets/confined-static: TARGET_FLAGS = $(STATIC)
$(TEST_OUT)/targets/confined-static: selftests/targets/confined.c $(TARGET_HEADERS)
	$(build-target)
