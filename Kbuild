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

ccflags-y := $(xtrace-includes)
asflags-y := $(xtrace-includes)
