// SPDX-License-Identifier: GPL-2.0-or-later
/* Noticing that a patched library has been unloaded, or loaded afresh. */
#include "ctl/record/source/detours/loaded.h"
#include "trampolines/jump.h"
#include "uprobe.h"

void loaded_unload(struct loaded *loaded, struct tracee *tracee)
{
	loaded_unregister(loaded, tracee);
	loaded->chosen = loaded->due = false;
	loaded->is_new = true;
}

/* Whether @bytes are @patch, perhaps with somebody's breakpoint on it. */
static bool is_in_place(const struct xtrace_detour *patch, const u8 *bytes)
{
	const size_t first = XTRACE_CODE_UNIT;

	return (is_breakpoint(
			xtrace_code_word(bytes, sizeof(patch->patched), 0)) ||
		!memcmp(bytes, patch->patched, first)) &&
	       !memcmp(bytes + first, patch->patched + first,
		       patch->size - first);
}

static bool has_lost_its_text(struct loaded *loaded, struct tracee *tracee)
{
	const struct xtrace_detour *patch = loaded->sentinel;
	u8 bytes[sizeof(patch->patched)] = {};

	if (!patch)
		return false;
	if (loaded->life == UNKNOWN_LIFE)
		loaded->life =
			tracee_unlocked(tracee,
					code_is_permanent(tracee->process,
							  &tracee->maps,
							  patch->address)) ?
				PERMANENT :
				UNLOADABLE;
	if (loaded->life == PERMANENT)
		return false;
	return tracee_read(tracee, patch->address, bytes, patch->size) ||
	       !is_in_place(patch, bytes);
}

bool detours_poll(struct source *source)
{
	bool changed = false;

	for_each_loaded(loaded, source) {
		if (!has_lost_its_text(*loaded, source->tracee))
			continue;
		loaded_unload(*loaded, source->tracee);
		tracee_doubt_file(source->tracee, (*loaded)->view->file);
		changed = true;
	}
	return changed;
}
