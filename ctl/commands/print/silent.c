// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/analysis/views/waits_text.h"
#include "ctl/commands/print/print.h"

static void print_sleep(const struct catalog *catalog,
			const struct sleep *sleep)
{
	struct wait_cause cause = { .state = WAIT_BLOCKED,
				    .reason = sleep->reason };
	char *title __free = wait_title(catalog, &cause);
	const char *file = catalog_label(catalog, sleep->file);

	text_printf("  %s", title);
	if (file)
		text_printf(" on %s", file);
	if (sleep->ns)
		printf(" for at least %s", pretty_time(sleep->ns).text);
	if (sleep->owner)
		printf(", waiting for thread %u", sleep->owner);
	putchar('\n');
}

static void print_frames(const struct catalog *catalog, u32 backtrace)
{
	size_t count;
	struct backtrace_frame *frames __free =
		catalog_unfold(catalog, backtrace, &count);

	for (size_t i = 0; i < count; i++) {
		const struct catalog_frame *frame = frames[i].frame;

		text_printf("    %s", frame->name);
		if (frame->file)
			text_printf("  %s:%u", basename(frame->file),
				    frame->line);
		putchar('\n');
	}
}

void silent_print(struct tree_printer *printer,
		  const struct silent_thread *thread)
{
	const struct catalog *catalog = printer->catalog;
	const char *name =
		catalog_thread_name(catalog, thread->process, thread->tid);

	if (printer->sections++)
		putchar('\n');
	printf("thread %u", thread->tid);
	if (name)
		text_printf(" (%s)", name);
	if (thread->nr_alike)
		printf(" and %u more", thread->nr_alike);
	printf(" of process %u made no call, and %s found\n",
	       catalog_pid(catalog, thread->process),
	       thread->nr_alike ? "were" : "was");
	print_sleep(catalog, &thread->sleep);
	print_frames(catalog, thread->sleep.backtrace);
}
