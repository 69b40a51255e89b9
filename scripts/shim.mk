# SPDX-License-Identifier: GPL-2.0-only
#
# "xtracectl flags" finds GCC's assembler shim and clang's configuration from its
# own path, so the build folder holds a copy where an installation would.

SHIM_SOURCES	:= $(wildcard trampolines/clang/* \
			$(if $(filter x86_64,$(ARCH)),trampolines/gcc/*))
SHIM		:= $(SHIM_SOURCES:trampolines/%=$(O)/lib/xtrace/%)

$(O)/xtracectl $(O)/sanitized/xtracectl: | $(SHIM)

$(SHIM): $(O)/lib/xtrace/%: trampolines/%
	$(call step,COPY)
	$(Q)cp $< $@
