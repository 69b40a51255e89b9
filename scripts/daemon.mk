# SPDX-License-Identifier: GPL-2.0-only
#
# xtraced, which is libxtrace.a and ctl/daemon.

DAEMON_SOURCES	:= $(call find,ctl/daemon,%.c)
DAEMON_LDLIBS	= $(shell $(PKG_CONFIG) --libs inih libcurl libmicrohttpd \
			libsystemd)

all: $(O)/xtraced

$(O)/xtraced $(O)/sanitized/xtraced: XT_LDLIBS += $(DAEMON_LDLIBS)

$(O)/xtraced: $(call objects,$(O),$(DAEMON_SOURCES)) $(O)/libxtrace.a
	$(call link)

$(O)/sanitized/xtraced: $(call objects,$(O)/sanitized,$(DAEMON_SOURCES)) \
		$(O)/sanitized/libxtrace.a
	$(call link,$(SANITIZE))
