// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/binary/isa.h"
#include "selftests/behaviour/transcript.h"
#include "selftests/lib/check.h"
#include "selftests/lib/files.h"
#include "selftests/lib/mappings.h"
#include "selftests/lib/samples.h"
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

static const char *dump(void)
{
	struct process *process = xtracectl("dump");

	if (process->status || process->err[0])
		process_fail(process, "complained");
	return process->out;
}

static char *events_of(const char *events, pid_t pid)
{
	char *rest = strf("%s", events), *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	/* The time, process, thread and CPU come before each event. */
	for (char *line; (line = strsep(&rest, "\n"));)
		if (strtol(skip_words(line, 1), NULL, 10) == pid &&
		    !is_note(skip_words(line, 4)))
			fprintf(out, "%s\n", skip_words(line, 4));
	fclose(out);
	return text;
}

char *transcript_of(pid_t pid)
{
	return events_of(dump(), pid);
}

char *transcript_after(struct process *tracer, pid_t pid)
{
	detach_cleanly(tracer, pid);
	return transcript_of(pid);
}

struct group *group_attach_argv(const char *option, const char *const samples[])
{
	const char **argv =
		argv_join(ARGV("attach", "--buffer-size=64K"), ARGV(option));
	struct group *group;
	size_t count = 0;

	while (samples[count])
		count++;
	group = calloc(1, sizeof(*group) + (count + 1) * sizeof(struct build));
	for (size_t i = 0; i < count; i++) {
		struct process *target = sample_start(samples[i]);

		group->builds[i] =
			(struct build){ .name = samples[i], .target = target };
		if (i)
			argv = argv_join(argv, ARGV(strf("%d", target->pid)));
	}
	group->tracer = attach_await(
		attach_spawn_argv(group->builds->target->pid, argv));
	return group;
}

/* The builds share their functions' names, so each has "@OBJECT" after it. */
static void remove_qualifiers(char *transcript)
{
	for (char *at = transcript; (at = strchr(at, '@'));) {
		const char *rest = at + strcspn(at, " \n");

		memmove(at, rest, strlen(rest) + 1);
	}
}

void group_detach(struct group *group)
{
	const char *events;

	if (attach_stop(group->tracer) || strstr(group->tracer->err, "warning"))
		process_fail(group->tracer, "complained");
	events = dump();
	for_each_build(build, group) {
		if (changed_text_bytes(build->target->pid))
			process_fail(build->target, "is not restored");
		build->transcript = events_of(events, build->target->pid);
		remove_qualifiers(build->transcript);
	}
}

static bool fits(const char *pattern, const char *text)
{
	static const char any_lines[] = "...\n";
	const char *line_end;

	for (; *pattern != '*'; pattern++, text++) {
		line_end = strchr(text, '\n');
		if (!strncmp(pattern, any_lines, strlen(any_lines)))
			return fits(pattern + strlen(any_lines), text) ||
			       (line_end && fits(pattern, line_end + 1));
		if (*pattern != *text || !*text)
			return *pattern == *text;
	}
	return fits(pattern + 1, text) ||
	       (*text && *text != '\n' && fits(pattern, text + 1));
}

bool is_as_filed(const char *name, const char *transcript)
{
	const char *folder = source_path("selftests/behaviour/expected");
	char *path = strf("%s/%s/%s.txt", folder, isa_native()->machine, name);

	if (access(path, F_OK))
		path = strf("%s/%s.txt", folder, name);
	return fits(file_read(path, NULL), transcript);
}

char *joined(const char *const parts[])
{
	return strf("%s%s", parts[0], parts[1] ? joined(parts + 1) : "");
}
