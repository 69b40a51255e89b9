# SPDX-License-Identifier: GPL-2.0-only

$(TEST_OUT)/behaviour/lua_test: | $(PROGRAMS)/lua-sleds
