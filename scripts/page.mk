# SPDX-License-Identifier: GPL-2.0-only
#
# The compiler does not report what .incbin reads.

$(foreach folder,$(O) $(O)/sanitized, \
	$(call objects,$(folder),ctl/export/page/embed.S)): \
		$(wildcard ctl/export/page/*)
