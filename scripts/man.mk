# SPDX-License-Identifier: GPL-2.0-only
#
# A manual page for each command, made from its --help.

# A cross build needs a second xtracectl, which runs on this machine.
HOST_XTRACECTL	?= $(O)$(if $(FOREIGN),/$(HOST_ARCH))/xtracectl

ifneq ($(FOREIGN),)
$(O)/$(HOST_ARCH)/xtracectl: FORCE
	$(Q)$(MAKE) $(call port,$(HOST_ARCH)) CROSS_COMPILE= CC=gcc AR=ar SYSROOT= \
		PKG_CONFIG=pkg-config CFLAGS= CPPFLAGS= LDFLAGS= $@
endif

COMMAND_NAMES	:= $(shell sed -n 's/^COMMAND(\(.*\))/\1/p' \
			ctl/commands/commands.def)
COMMAND_PAGES	:= $(COMMAND_NAMES:%=$(O)/man/xtracectl-%.1)
MAN_PAGES	+= $(COMMAND_PAGES)

man: $(COMMAND_PAGES)

$(O)/man/xtracectl-%.rst: scripts/help-to-rst.awk $(HOST_XTRACECTL)
	$(Q)mkdir -p $(@D) && awk -f $< $(HOST_XTRACECTL) $* > $@

$(COMMAND_PAGES): %.1: %.rst
	$(build-man)
