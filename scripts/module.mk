# SPDX-License-Identifier: GPL-2.0-only

ifdef KERNEL
KDIR		= $$(selftests/vm/prepare-kernel $(KERNEL) $(ARCH))/build
MODULE_OUT	:= $(O)/module/$(KERNEL)
else
KDIR		?= /lib/modules/$(shell uname -r)/build
MODULE_OUT	:= $(O)/module/kdir
endif

KBUILD_FLAGS	:= $(if $(CROSS_COMPILE),ARCH=$(ARCH) CROSS_COMPILE=$(CROSS_COMPILE))

## module         build xtrace.ko for this kernel, KDIR=... or a guest's KERNEL=...
.PHONY: module
module:
	$(call say,KBUILD,$(O)/xtrace.ko)
	$(Q)kdir=$(KDIR) && WERROR=$(WERROR) scripts/build-module "$$kdir" \
		$(MODULE_OUT) $(KBUILD_FLAGS)
	$(Q)cp $(MODULE_OUT)/xtrace.ko $(O)/xtrace.ko
