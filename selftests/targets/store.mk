# SPDX-License-Identifier: GPL-2.0-only
#
# The store without a runtime; with XRay's, in one file; and with XRay's in three
# objects, which takes clang 20 or later.

STORE		:= $(TEST_OUT)/targets/store

TEST_TARGETS += $(if $(FOREIGN),,$(STORE)-xray $(STORE)-xray-shared)

# $(call store-libraries,SUFFIX)
store-libraries = $(patsubst %,$(TEST_OUT)/targets/libstore_%$(1).so,cart tax)

$(STORE) $(STORE)-xray-shared: private TARGET_LDLIBS = -L$(@D) \
	$(patsubst %,-l:%,$(notdir $(filter %.so,$^))) -Wl,-rpath,'$$ORIGIN'
$(STORE): $(call store-libraries)

$(STORE)-xray: SLED_FLAGS = $(XRAY_FLAGS)
$(STORE)-xray: selftests/targets/store.c selftests/targets/libstore_cart.c \
		selftests/targets/libstore_tax.c $(TARGET_HEADERS)
	$(build-target)

$(STORE)-xray-shared $(call store-libraries,-xray): TARGET_CC = clang-22
$(STORE)-xray-shared $(call store-libraries,-xray): SLED_FLAGS = $(XRAY_FLAGS) \
	-fxray-shared
$(STORE)-xray-shared: selftests/targets/store.c $(call store-libraries,-xray) \
		$(TARGET_HEADERS)
	$(build-target)

$(TEST_OUT)/targets/libstore_%-xray.so: selftests/targets/libstore_%.c \
		$(TARGET_HEADERS)
	$(build-target)
