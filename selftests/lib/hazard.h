/* SPDX-License-Identifier: GPL-2.0-only */
/* harness.h, and what a test needs to drive a target and inspect its trace. */
#ifndef XTRACE_SELFTESTS_LIB_HAZARD_H
#define XTRACE_SELFTESTS_LIB_HAZARD_H

#include "ctl/util/units.h"
#include "selftests/lib/arenas.h"
#include "selftests/lib/events.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/served.h"
#include "trampolines/arena.h"

#endif
