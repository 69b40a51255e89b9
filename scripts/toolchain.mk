# SPDX-License-Identifier: GPL-2.0-only
#
# The architecture and its compilers. ARCH, CROSS_COMPILE or CC is enough to
# choose one: the others follow.

ARCHES		:= x86_64 arm64 arm

triple.x86_64	:= x86_64-linux-gnu
triple.arm64	:= aarch64-linux-gnu
triple.arm	:= arm-linux-gnueabihf

cppflags.arm	:= -D_FILE_OFFSET_BITS=64

# $(call arch-of,NAME) takes the names of uname, Debian, Linux and compilers.
arch-of = $(patsubst armv%,arm,$(patsubst armhf,arm,$(patsubst aarch64,arm64, \
	$(patsubst amd64,x86_64,$(patsubst x86,x86_64, \
	$(firstword $(subst -, ,$(1))))))))

# The compiler knows better than uname: a 64-bit kernel may run a 32-bit system.
HOST_ARCH	:= $(call arch-of,$(shell gcc -dumpmachine 2>/dev/null || uname -m))

ifeq ($(origin CC),default)
CC		= $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR		= $(CROSS_COMPILE)ar
endif

override ARCH	:= $(call arch-of,$(or $(ARCH), \
			$(shell $(CC) -dumpmachine 2>/dev/null), \
			$(notdir $(CROSS_COMPILE)),$(HOST_ARCH)))
ifeq ($(filter $(ARCH),$(ARCHES)),)
$(error xtrace does not run on "$(ARCH)": ARCH may be one of $(ARCHES))
endif

OTHER_ARCHES	:= $(filter-out $(ARCH),$(ARCHES))
TRIPLE		:= $(triple.$(ARCH))
FOREIGN		:= $(if $(filter $(ARCH),$(HOST_ARCH)),,yes)
CROSS_COMPILE	?= $(if $(FOREIGN),$(TRIPLE)-)

LLVM_SUFFIX	?= -19
CLANG		?= clang$(LLVM_SUFFIX)
CLANGXX		?= clang++$(LLVM_SUFFIX)

# For programs with sleds, which Thumb code cannot have.
CLANG_TARGET	:= $(strip $(if $(FOREIGN),--target=$(TRIPLE)) \
		   $(if $(filter arm,$(ARCH)),-march=armv7-a -marm))
