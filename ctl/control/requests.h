/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recorder does for the control commands. */
#ifndef XTRACE_CONTROL_REQUESTS_H
#define XTRACE_CONTROL_REQUESTS_H

#include "ctl/control/server.h"
#include "ctl/record/recorder.h"

/* A reply has room for this many. */
#define MAX_DESCRIBED 400

/* Behaves as a request_handler_t. */
int recorder_serve(struct recorder *recorder, struct request *request,
		   json_t **result);

#endif
