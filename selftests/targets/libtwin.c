// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/targets/twins/twin.h"

TWIN(library_part, 4)
