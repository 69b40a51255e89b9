/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Replacing pages of text under running threads. Each thread runs the old page or
 * the new, and none has to stop:
 *
 *	clone	a borrowed thread maps the file a second time, behind a marker
 *	fill	we write the patched pages to that copy, and all that were private
 *	swap	a borrowed thread moves the copy over the text, with mremap()
 *
 * The target need not be able to open the file. MREMAP_DONTUNMAP makes a second
 * mapping of the text's first page, which then grows. That takes the page away for a
 * moment, unless it is the file's own. So while the first page differs from the file,
 * one page of the copy stays, as the *seed* of the next.
 *
 * Code that the program has moved to anonymous memory gets an anonymous copy.
 */
#ifndef XTRACE_BACKEND_PTRACE_SWAP_H
#define XTRACE_BACKEND_PTRACE_SWAP_H

#include "ctl/backend/ptrace/text.h"

/*
 * A larger mapping is swapped in pieces, which splits it. A thread that faults has
 * to wait while the old pages are freed.
 */
#define PIECE_SIZE (16U << 20)

/* Whether all from @low to @high is swapped at one go. */
bool swap_is_one_piece(const struct maps *maps, u64 low, u64 high);
/* Returns -ESTALE, silently, if one of the @pages is not as it was read. */
int swap_pages(struct patching *patching, struct text_page **pages,
	       size_t count);
/* Unmap the copies in @maps that a tracer has not lived to swap. */
int swap_remove_leftovers(struct lender *lender, const struct maps *maps);

#endif
