/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The environment that makes the .NET runtime load xtrace's profiler. */
#ifndef XTRACE_PROCESS_DOTNET_ENVIRONMENT_H
#define XTRACE_PROCESS_DOTNET_ENVIRONMENT_H

#include <stdbool.h>

/* One line of NAME=VALUE words, or NULL. */
char *dotnet_environment(void);

/* Put it in our own, for a child that is to wait for us, or for @descendants. */
int dotnet_environment_export(bool descendants);
/* Fail if the profiler does not exist for this instruction set. */
int dotnet_check_machine(void);

#endif
