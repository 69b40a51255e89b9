# SPDX-License-Identifier: GPL-2.0-only
#
# What every other makefile relies on.

SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter %clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: FORCE

# A cross build that has been given no libraries takes Debian's.
ifeq ($(origin SYSROOT)$(origin PKG_CONFIG)$(FOREIGN),undefinedundefinedyes)
ifneq ($(filter-out %clean help deps module format,$(or $(MAKECMDGOALS),all)),)
ifeq ($(shell command -v $(CROSS_COMPILE)pkg-config),)
SYSROOT		:= $(or $(shell XTRACE_CACHE=$(XTRACE_CACHE) \
			scripts/prepare-sysroot $(ARCH)), \
			$(error No libraries for $(ARCH): give SYSROOT=...))
endif
endif
endif

ifneq ($(SYSROOT),)
SYSROOT_LIBS	:= $(addprefix $(SYSROOT)/,usr/lib/$(TRIPLE) lib/$(TRIPLE) usr/lib)
SYSROOT_FLAGS	:= --sysroot=$(SYSROOT)
SYSROOT_LDFLAGS	:= $(SYSROOT_LIBS:%=-Wl,-rpath-link,%)
PKG_CONFIG	?= PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(subst \
			$() ,,$(SYSROOT_LIBS:%=%/pkgconfig:))$(SYSROOT)/usr/share/pkgconfig \
			pkg-config
endif
PKG_CONFIG	?= $(CROSS_COMPILE)pkg-config

# V=1 shows commands in full.
ifneq ($(V),1)
Q := @
endif

# $(call say,TAG,TEXT) prints a line of progress, except under "make -s".
ifeq ($(SILENT),)
say = @printf '  %-7s %s\n' '$(1)' '$(2)'
else
say = @:
endif

# $(call step,TAG) opens a recipe: it names the target and makes its folder.
step = $(call say,$(1),$@) && mkdir -p $(@D)

# $(call find,FOLDERS,PATTERNS) is a recursive $(wildcard).
find = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$(1))), \
	$(call find,$(entry),$(2)) $(filter $(2),$(entry))))

# $(call remember,TEXT) is the recipe of a file that changes when TEXT does.
remember = @mkdir -p $(@D) && echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@

# $(call port,ARCH) are the arguments of a make for another architecture.
port = ARCH=$(1) O=$(O)/$(1) XTRACE_CACHE=$(XTRACE_CACHE)

# $(call need,LISTS) installs what is missing of scripts/packages/LIST.
need = $(Q)scripts/install-packages $(1)

## deps           install the packages that "make" needs
.PHONY: deps
deps:
	$(call need,build $(if $(FOREIGN),cross-$(ARCH)))
