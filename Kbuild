# SPDX-License-Identifier: GPL-2.0-only

xtrace-arch-$(CONFIG_X86_64) := x86_64
xtrace-arch-$(CONFIG_ARM64) := arm64
xtrace-arch-$(CONFIG_ARM) := $(if $(CONFIG_CPU_V6)$(CONFIG_CPU_V6K),,$(if $(CONFIG_CPU_V7),arm))
ifeq ($(xtrace-arch-y),)
$(error xtrace does not support this architecture)
endif

xtrace-sources := $(wildcard $(src)/kmod/*.c $(src)/trampolines/*.c \
			     $(src)/trampolines/$(xtrace-arch-y)/*.[cS])
xtrace-includes := -I$(src) -I$(src)/trampolines/$(xtrace-arch-y)

obj-m := xtrace.o
xtrace-y := $(patsubst $(src)/%,%.o,$(basename $(sort $(xtrace-sources))))

ccflags-y := $(xtrace-includes) -I$(obj)
asflags-y := $(xtrace-includes)

quiet_cmd_features = PROBE   $@
      cmd_features = $(CC) $(filter-out -Wp% -Wfatal-errors -fmax-errors=%,$(c_flags)) \
	-w -fsyntax-only $(if $(CONFIG_CC_IS_CLANG),-ferror-limit=0) $< 2> $@.log || :; \
	for name in $$(sed -n 's/^.line 1 "\(.*\)"/\1/p' $<); do \
		grep -q "$$name:" $@.log || echo "$(pound)define $$name"; \
	done > $@

$(obj)/kernel_features.h: $(src)/kmod/features/probe.c FORCE
	$(call if_changed,features)

$(addprefix $(obj)/,$(xtrace-y)): $(obj)/kernel_features.h

targets += kernel_features.h
clean-files += kernel_features.h.log
