# SPDX-License-Identifier: GPL-2.0-only
#
# The .NET profiler. It is loaded into other programs, so it is never sanitized,
# and the build folder holds it where an installation would.

ifeq ($(ARCH),x86_64)
PROFILER	:= $(O)/lib/xtrace/libxtrace-dotnet.so
PROFILER_SOURCES := $(wildcard trampolines/dotnet/*.c) \
		    trampolines/dotnet/hooks-$(ARCH).S

$(O)/xtracectl $(O)/sanitized/xtracectl: | $(PROFILER)

$(O)/obj/trampolines/dotnet/%.o: private XT_CFLAGS += -fPIC -fvisibility=hidden

$(PROFILER): private XT_LDLIBS =
$(PROFILER): $(call objects,$(O),$(PROFILER_SOURCES))
	$(call link,-shared -z nodelete -z defs)
endif
