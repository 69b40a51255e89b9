// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/behaviour/transcript.h"
#include "selftests/lib/served.h"
#include "selftests/lib/xtracectl.h"

static char *skip_words(char *line, int count)
{
	line += strspn(line, " ");
	while (count--) {
		line += strcspn(line, " ");
		line += strspn(line, " ");
	}
	return line;
}

static bool is_note(const char *event)
{
	return memchr(event, '_', strcspn(event, " "));
}

char *transcript_of(pid_t pid)
{
	struct process *dump = xtracectl("dump");
	char *rest = dump->out, *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (dump->status || dump->err[0])
		process_fail(dump, "complained");
	/* The time, process, thread and CPU come before each event. */
	for (char *line; (line = strsep(&rest, "\n"));)
		if (strtol(skip_words(line, 1), NULL, 10) == pid &&
		    !is_note(skip_words(line, 4)))
			fprintf(out, "%s\n", skip_words(line, 4));
	fclose(out);
	return text;
}

char *transcript_after(struct process *tracer, pid_t pid)
{
	detach_cleanly(tracer, pid);
	return transcript_of(pid);
}
