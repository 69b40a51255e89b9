/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing names and paths as YAML scalars. */
#ifndef XTRACE_XRAY_YAML_TEXT_H
#define XTRACE_XRAY_YAML_TEXT_H

#include <stdio.h>

/* In double quotes. Bytes that are not UTF-8 are spelled out, as \xNN. */
void yaml_print_quoted(FILE *out, const char *raw);
/* With quotes only where LLVM's tools put them. */
void yaml_print_scalar(FILE *out, const char *raw);

#endif
