// SPDX-License-Identifier: GPL-2.0-or-later
/* Folded stacks: a line "caller;callee NANOSECONDS" for each call stack. */
#include "ctl/export/stacks.h"
#include "ctl/util/text.h"

struct folded {
	struct export_job *job;
	struct stacks stacks;
	/* By frame, made on first use. */
	char **names;
	VEC(const char *) path;
};

/* A semicolon would start another frame. */
static char *escape_frame(const char *raw)
{
	char *text __free = text_escape(raw);
	char *escaped = xmalloc(strlen(text) * 4 + 1), *out = escaped;

	for (const char *in = text; *in; in++) {
		if (*in == ';')
			out = stpcpy(out, "\\x3b");
		else
			*out++ = *in;
	}
	*out = '\0';
	return escaped;
}

static const char *frame_name(struct folded *folded, u32 frame)
{
	if (!folded->names[frame]) {
		char *raw __free = stacks_frame_name(&folded->stacks, frame);

		folded->names[frame] = escape_frame(raw);
	}
	return folded->names[frame];
}

static void put_line(struct folded *folded, const struct stack_node *leaf)
{
	const struct stacks *stacks = &folded->stacks;
	struct output *out = &folded->job->output;
	const struct stack_node *node = leaf;

	for (; node->parent != NO_NODE;
	     node = &stacks->nodes.items[node->parent])
		vec_push(&folded->path, frame_name(folded, node->frame));
	if (folded->job->options->per_thread) {
		char *label __free =
			escape_frame(stacks->groups.items[node->frame].label);

		output_printf(out, "%s;", label);
	}
	while (folded->path.count) {
		output_string(out, folded->path.items[--folded->path.count]);
		output_string(out, folded->path.count ? ";" : " ");
	}
	output_printf(out, "%" PRIu64 "\n", leaf->self_ns);
}

int export_folded(struct export_job *job)
{
	struct folded folded = { .job = job };
	struct stacks *stacks = &folded.stacks;
	int err = stacks_read(stacks, job, STACKS_MERGED, true);

	if (!err) {
		u32 nr_frames = stacks_nr_frames(stacks);

		folded.names = xcalloc(nr_frames, sizeof(char *));
		vec_for_each(node, &stacks->nodes)
			if (node->self_ns && !job->output.error)
				put_line(&folded, node);
		free_texts(folded.names, nr_frames);
	}
	vec_free(&folded.path);
	stacks_release(stacks);
	return err;
}
