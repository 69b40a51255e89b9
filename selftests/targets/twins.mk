# SPDX-License-Identifier: GPL-2.0-only

$(TEST_OUT)/targets/twins: private TARGET_LDLIBS = -L$(@D) -l:libtwin.so \
	-Wl,-rpath,'$$ORIGIN'
$(TEST_OUT)/targets/twins: selftests/targets/twins/part.c \
	selftests/targets/twins/again/part.c $(TEST_OUT)/targets/libtwin.so
