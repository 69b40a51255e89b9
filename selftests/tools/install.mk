# SPDX-License-Identifier: GPL-2.0-only

# The inner make must find nothing left to build.
$(TEST_OUT)/staged: FORCE | all man
	$(Q)rm -rf $@ && $(MAKE) -s install PREFIX=/opt/xt DESTDIR=$(abspath $@)

$(TEST_OUT)/tools/install_test: | $(TEST_OUT)/staged
