# SPDX-License-Identifier: GPL-2.0-only
#
# The BPF programs, linked into one object and embedded as a skeleton.

BPFTOOL		?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
# 32-bit ARM never loads the programs, so any will do for its skeleton.
BPF_ARCH	= $(if $(filter arm64,$(ARCH)),arm64,x86)
BPF_CFLAGS	= --target=bpf -std=gnu11 -O2 -g $(SYSROOT_FLAGS) -I. \
		  -D__TARGET_ARCH_$(BPF_ARCH) \
		  -idirafter $(SYSROOT)/usr/include/$(TRIPLE) \
		  -fdebug-compilation-dir=. -Wall $(WERROR)
BPF_SOURCES	:= $(wildcard ctl/bpf/programs/*.bpf.c)
BPF_SKELETON	:= $(O)/bpf/programs.skel.h

$(O)/bpf/%.bpf.o: ctl/bpf/programs/%.bpf.c $(wildcard ctl/bpf/programs/*.h)
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

$(O)/bpf/programs.o: $(BPF_SOURCES:ctl/bpf/programs/%.c=$(O)/bpf/%.o)
	$(call step,LD)
	$(Q)$(BPFTOOL) gen object $@ $^

# clang-tidy cannot see that libbpf frees what the skeleton allocates.
$(BPF_SKELETON): $(O)/bpf/programs.o
	$(call step,GEN)
	$(Q){ echo '/* NOLINTBEGIN */' && \
		$(BPFTOOL) gen skeleton $< name programs && \
		echo '/* NOLINTEND */'; } > $@

# A system header, as far as warnings go, and so not in the dependency files.
$(foreach folder,$(O) $(O)/sanitized, \
	$(patsubst %,$(folder)/obj/%.o,$(wildcard ctl/bpf/*.c))): $(BPF_SKELETON)

run-lint: $(BPF_SKELETON)
