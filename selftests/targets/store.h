/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTRACE_SELFTESTS_TARGETS_STORE_H
#define XTRACE_SELFTESTS_TARGETS_STORE_H

#include "selftests/targets/serve.h"

/* In libstore_cart.so. Calls cart_add() and tax_of() for each item. */
long cart_total(long items);
/* In libstore_tax.so. Ends in a tail call of tax_round(). */
long tax_of(long price);

#endif
