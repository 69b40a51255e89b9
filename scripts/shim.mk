# SPDX-License-Identifier: GPL-2.0-only
#
# "xtracectl flags gcc" finds the assembler shim from its own path, so the build
# folder holds a copy where an installation would.

ifeq ($(ARCH),x86_64)
SHIM_DIR	:= $(O)/lib/xtrace/gcc
SHIM		:= $(patsubst trampolines/gcc/%,$(SHIM_DIR)/%, \
			$(wildcard trampolines/gcc/*))

$(O)/xtracectl $(O)/sanitized/xtracectl: | $(SHIM)

$(SHIM): $(SHIM_DIR)/%: trampolines/gcc/%
	$(call step,COPY)
	$(Q)cp $< $@
endif
