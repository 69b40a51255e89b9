/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From symbols to the names that people know. The caller frees each result. */
#ifndef XTRACE_UTIL_DEMANGLE_H
#define XTRACE_UTIL_DEMANGLE_H

#include "ctl/util/base.h"

/*
 * A C++ or Rust symbol's name, without Rust's hash. Any other symbol is copied,
 * and so is one whose name would be absurdly long.
 */
char *demangle(const char *symbol);

/* The same, or a name like "libfoo.so+0x1230" if @symbol is NULL. */
char *function_name(const char *symbol, const char *object_path, u64 address);

#endif
