# SPDX-License-Identifier: GPL-2.0-only
#
# A source's BPF programs, NAME/NAME.bpf.c, are embedded as NAME.skel.h.

BPFTOOL		?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
# 32-bit ARM never loads the programs, so any will do for its skeletons.
BPF_ARCH	= $(if $(filter arm64,$(ARCH)),arm64,x86)
BPF_CFLAGS	= --target=bpf -std=gnu11 -O2 -g $(SYSROOT_FLAGS) -I. \
		  -D__TARGET_ARCH_$(BPF_ARCH) \
		  -idirafter $(SYSROOT)/usr/include/$(TRIPLE) \
		  -fdebug-compilation-dir=. -Wall $(WERROR)
BPF_NAMES	:= $(basename $(basename $(notdir \
			$(wildcard ctl/record/source/*/*.bpf.c))))

# A skeleton is a system header, as far as warnings go, and so not in the
# dependency files.
define bpf-source
$(O)/bpf/$(1).bpf.o: ctl/record/source/$(1)/$(1).bpf.c \
		$(wildcard ctl/record/source/$(1)/*.h ctl/record/source/bpf/kernel/*.h) \
		ctl/binary/capture/fetch.h
	$$(call step,BPF)
	$$(Q)$$(CLANG) $$(BPF_CFLAGS) -c -o $$@ $$<

$(foreach folder,$(O) $(O)/sanitized,$(patsubst %,$(folder)/obj/%.o, \
	$(wildcard ctl/record/source/$(1)/*.c))) run-lint: $(O)/bpf/$(1).skel.h
endef

$(foreach name,$(BPF_NAMES),$(eval $(call bpf-source,$(name))))

# Linking drops the DWARF. clang-tidy cannot see that libbpf frees what the
# skeleton allocates.
$(O)/bpf/%.skel.h: $(O)/bpf/%.bpf.o
	$(call step,GEN)
	$(Q)$(BPFTOOL) gen object $(@D)/$*.o $<
	$(Q){ echo '/* NOLINTBEGIN */' && \
		$(BPFTOOL) gen skeleton $(@D)/$*.o name $*_bpf && \
		echo '/* NOLINTEND */'; } > $@
