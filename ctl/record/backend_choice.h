/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef XTRACE_RECORD_BACKEND_CHOICE_H
#define XTRACE_RECORD_BACKEND_CHOICE_H

#include "ctl/backend/backend.h"
#include "ctl/record/options/options.h"

/* For BACKEND_AUTO, the module if its device opens. */
const struct backend_ops *backend_choose(enum backend_choice choice);

#endif
