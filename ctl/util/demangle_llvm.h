/* SPDX-License-Identifier: GPL-2.0-or-later */
/* LLVM's demangler for C++, within bounds. Use demangle.h instead. */
#ifndef XTRACE_UTIL_DEMANGLE_LLVM_H
#define XTRACE_UTIL_DEMANGLE_LLVM_H

#include "ctl/util/base.h"

/* For the caller to free. NULL if @symbol is invalid, or its name reaches @limit. */
char *demangle_llvm(const char *symbol, size_t limit);

/* The build gives these names to __cxa_demangle(), and to what it allocates with. */
char *llvm_cxa_demangle(const char *symbol, char *buffer, size_t *size,
			int *status);
void *llvm_malloc(size_t size);
void *llvm_realloc(void *memory, size_t size);
void llvm_free(void *memory);

#endif
