# SPDX-License-Identifier: GPL-2.0-only

$(TEST_OUT)/tools/manual_test: | $(MAN_PAGES)
