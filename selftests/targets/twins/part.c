// SPDX-License-Identifier: GPL-2.0-only
#include "selftests/targets/twins/twin.h"

TWIN(first_part, 2)
