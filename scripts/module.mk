# SPDX-License-Identifier: GPL-2.0-only

ifdef KERNEL
KDIR		= $$(selftests/vm/prepare-kernel $(KERNEL))/build
MODULE_OUT	:= $(O)/module/$(KERNEL)
else
KDIR		?= /lib/modules/$(shell uname -r)/build
MODULE_OUT	:= $(O)/module/kdir
endif

## module         build xtrace.ko for this kernel, KDIR=... or a guest's KERNEL=...
.PHONY: module
module:
	$(call say,KBUILD,$(O)/xtrace.ko)
	$(Q)kdir=$(KDIR) && WERROR=$(WERROR) scripts/build-module "$$kdir" \
		$(MODULE_OUT) $(if $(CROSS_COMPILE),CROSS_COMPILE=$(CROSS_COMPILE))
	$(Q)cp $(MODULE_OUT)/xtrace.ko $(O)/xtrace.ko
