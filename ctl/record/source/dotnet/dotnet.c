// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "ctl/record/attachment.h"
#include "ctl/util/log.h"
#include "ctl/util/meanwhile.h"
#include "ctl/util/units.h"
#include "trampolines/sled.h"

#define ANSWER_WAIT_NS	(20 * NSEC_PER_SEC)
#define ANSWER_RETRY_US 1000
/* For all of a process's listings; ASP.NET Core's take a tenth of it. */
#define MAX_LISTING_BYTES (UINT64_C(256) << 20)

#define write_field(attachment, base, type, field, value)                     \
	process_write(&(attachment)->process, (base) + offsetof(type, field), \
		      value, sizeof(((type *)NULL)->field))

static int fail_mailbox(const struct attachment *attachment)
{
	if (process_memory_is_gone(&attachment->process))
		return -ESRCH;
	return fail(
		-EPROTO,
		"cannot understand the .NET profiler in process %d; restart it with this release's 'xtracectl flags dotnet'",
		attachment->process.pid);
}

static void note_late_assemblies(struct attachment *attachment)
{
	struct gap gap = { .end = now_ns(), .cause = GAP_LATE };

	vec_for_each(assembly, &attachment->dotnet.assemblies) {
		if (!assembly->is_claimed || !assembly->late_since_ns)
			continue;
		if (assembly->object->nr_live) {
			gap.object = binary_object(assembly->object->binary);
			stream_note_gap(&attachment->stream,
					assembly->late_since_ns, &gap);
		}
		assembly->late_since_ns = 0;
	}
}

static bool is_idle(const struct dotnet *dotnet)
{
	return dotnet->mailbox.asked == dotnet->mailbox.answered;
}

static int read_mailbox(struct attachment *attachment)
{
	struct dotnet *dotnet = &attachment->dotnet;
	struct xtrace_mailbox *mailbox = &dotnet->mailbox;

	if (process_read(&attachment->process, dotnet->address, mailbox,
			 sizeof(*mailbox)) ||
	    mailbox->version != XTRACE_MAILBOX_VERSION ||
	    mailbox->nr_assemblies > XTRACE_MAX_ASSEMBLIES)
		return fail_mailbox(attachment);
	if (!dotnet->is_asked || !is_idle(dotnet))
		return 0;

	dotnet->is_asked = false;
	note_late_assemblies(attachment);
	return 0;
}

static int await_answer(struct attachment *attachment)
{
	u64 deadline = now_ns() + ANSWER_WAIT_NS;
	int err;

	while (!(err = read_mailbox(attachment)) &&
	       !is_idle(&attachment->dotnet)) {
		if (now_ns() > deadline)
			return fail(
				-ETIMEDOUT,
				"the .NET profiler in process %d does not answer; let the process run, if it is stopped",
				attachment->process.pid);
		meanwhile();
		usleep(ANSWER_RETRY_US);
	}
	return err;
}

static int ask(struct attachment *attachment)
{
	struct dotnet *dotnet = &attachment->dotnet;

	dotnet->mailbox.asked++;
	dotnet->is_asked = true;
	dotnet->must_ask = false;
	if (write_field(attachment, dotnet->address, struct xtrace_mailbox,
			order, &dotnet->order) ||
	    write_field(attachment, dotnet->address, struct xtrace_mailbox,
			asked, &dotnet->mailbox.asked))
		return fail_mailbox(attachment);
	return 0;
}

static bool names_framework(const struct globs *globs)
{
	vec_for_each(pattern, &globs->patterns)
		if (xtrace_names_framework(basename(*pattern)))
			return true;
	return false;
}

static int greet(struct attachment *attachment, struct object *profiler)
{
	const struct filter *filter = attachment->family->selection.filter;
	struct dotnet *dotnet = &attachment->dotnet;
	int err;

	dotnet->address = profiler->bias + profiler->binary->mailbox;
	err = read_mailbox(attachment);
	if (err)
		return err;

	dotnet->profiler = profiler;
	profiler->functions[0] |= FUNCTION_WANTED;
	dotnet->failures_seen = dotnet->mailbox.nr_failures;
	dotnet->order.session = dotnet->mailbox.order.session + 1 ?: 1;
	dotnet->order.with_framework = names_framework(&filter->functions) ||
				       names_framework(&filter->objects);
	if (attachment->complete_ns)
		return 0;
	/* Nothing is recorded yet, and the filter is to be checked. */
	return await_answer(attachment) ?:
		       ask(attachment)	?:
					  await_answer(attachment);
}

static struct object *read_object(struct attachment *attachment,
				  const struct xtrace_assembly *about)
{
	struct dotnet *dotnet = &attachment->dotnet;
	struct binary *binary;
	char *listing;

	dotnet->listing_bytes += about->listing_size;
	if (dotnet->listing_bytes > MAX_LISTING_BYTES)
		return NULL;
	listing = xmalloc(about->listing_size);
	if (process_read(&attachment->process, about->listing, listing,
			 about->listing_size)) {
		free(listing);
		return NULL;
	}
	binary = binaries_get_assembly(attachment->loaded.binaries, listing,
				       about->listing_size, about->nr_methods);
	return binary ? object_new(binary, 0, 0) : NULL;
}

static int add_assembly(struct attachment *attachment, u64 address,
			const struct xtrace_assembly *about)
{
	struct assembly assembly = { .address = address,
				     .modes = about->modes };
	u64 first = about->claim.first_number;
	u64 end = first + (u64)about->nr_methods * XTRACE_NR_HOOKS;
	struct dotnet *dotnet = &attachment->dotnet;
	struct object *object = NULL;

	if (end > XTRACE_MAX_SLEDS)
		return fail_mailbox(attachment);
	if (first)
		attachment->arenas.next_number =
			max(attachment->arenas.next_number, (u32)end);

	if (about->nr_methods && !about->is_unloaded &&
	    (!about->is_framework || dotnet->order.with_framework)) {
		object = read_object(attachment, about);
		if (!object)
			return fail_mailbox(attachment);
		object->parts.items->numbered = first;
		object->parts.items->placed.arena.header.first_number = first;
		object->parts.items->placed.arena.header.nr_sleds = end - first;
		vec_push(&attachment->loaded.objects, object);
	}
	assembly.object = object;
	if (!dotnet->mailbox.holds_loads)
		assembly.late_since_ns = attachment->complete_ns;
	vec_push(&dotnet->assemblies, assembly);
	return 0;
}

static int read_assembly(struct attachment *attachment, u32 index)
{
	struct dotnet *dotnet = &attachment->dotnet;
	struct xtrace_assembly about;
	u64 address = dotnet->mailbox.assemblies + index * sizeof(about);
	struct object *object;
	int err = 0;

	if (process_read(&attachment->process, address, &about, sizeof(about)))
		return fail_mailbox(attachment);
	if (index == dotnet->assemblies.count)
		err = add_assembly(attachment, address, &about);
	object = err ? NULL : dotnet->assemblies.items[index].object;
	if (object)
		object->mapped = !about.is_unloaded;
	if (object && !object->mapped)
		object->nr_live = 0;
	return err;
}

static int find_profiler(struct attachment *attachment)
{
	const struct mapping *data;

	attachment->dotnet.has_runtime = maps_have_dotnet(&attachment->maps);
	for_each_object(object, &attachment->loaded) {
		if (!object->mapped || !object->binary->mailbox)
			continue;
		data = maps_find(&attachment->maps,
				 object->bias + object->binary->mailbox);
		if (data && data->writable)
			return greet(attachment, object);
		/* The loader maps a library's code before its data. */
		attachment->must_scan = true;
	}
	return 0;
}

int dotnet_scan(struct attachment *attachment)
{
	struct dotnet *dotnet = &attachment->dotnet;
	const struct xtrace_mailbox *mailbox = &dotnet->mailbox;
	int err;

	err = dotnet->profiler ? read_mailbox(attachment) :
				 find_profiler(attachment);
	if (err || !dotnet->profiler)
		return err;

	dotnet->changes_seen = mailbox->changes;
	for (u32 i = 0; i < mailbox->nr_assemblies && !err; i++)
		err = read_assembly(attachment, i);
	if (mailbox->nr_failures != dotnet->failures_seen)
		pr_warn("the .NET runtime of process %d has refused to hook some methods, which are not traced",
			attachment->process.pid);
	dotnet->failures_seen = mailbox->nr_failures;
	return err;
}

bool dotnet_has_news(struct attachment *attachment)
{
	struct dotnet *dotnet = &attachment->dotnet;
	struct xtrace_mailbox now;

	if (!dotnet->profiler)
		return false;
	return process_read(&attachment->process, dotnet->address, &now,
			    sizeof(now)) ||
	       now.changes != dotnet->changes_seen ||
	       now.nr_failures != dotnet->failures_seen ||
	       (now.asked == now.answered &&
		(dotnet->is_asked || dotnet->must_ask));
}

static int give_numbers(struct attachment *attachment, struct object *object)
{
	struct xtrace_arena_header *header =
		&object->parts.items->placed.arena.header;
	int err = object_check_numbers(object, &attachment->arenas,
				       attachment->process.pid);

	if (err)
		return err;
	header->first_number = attachment->arenas.next_number;
	attachment->arenas.next_number += header->nr_sleds;
	object->parts.items->numbered = true;
	return 0;
}

/* An assembly's modes are by method. Returns whether any has changed. */
static bool update_modes(struct object *object,
			 const struct selection *selection)
{
	u8 on = selection_mode(selection, SLED_ENTRY);
	bool changed = false;

	for (u32 i = 0; i < object->binary->image->nr_functions; i++) {
		u8 mode = object->functions[i] & FUNCTION_WANTED ?
				  on :
				  XTRACE_MODE_OFF;

		changed |= mode != object->modes[i];
		object->modes[i] = mode;
	}
	return changed;
}

static int switch_assembly(struct attachment *attachment,
			   struct assembly *assembly)
{
	struct dotnet *dotnet = &attachment->dotnet;
	struct object *object = assembly->object;
	struct xtrace_claim claim = { .session = dotnet->order.session };
	int err = 0;

	if (!update_modes(object, &attachment->family->selection))
		return 0;
	if (object->nr_wanted && !object->parts.items->numbered)
		err = give_numbers(attachment, object);
	if (err)
		return err;

	claim.first_number =
		object->parts.items->placed.arena.header.first_number;
	if (process_write(&attachment->process, assembly->modes, object->modes,
			  object->binary->image->nr_functions) ||
	    write_field(attachment, assembly->address, struct xtrace_assembly,
			claim, &claim))
		return fail_mailbox(attachment);
	object_note_changes(object,
			    assembly->is_claimed ? &attachment->stream : NULL,
			    dotnet->why);
	assembly->is_claimed = true;
	dotnet->has_traced |= object->nr_live > 0;
	dotnet->must_ask = true;
	return 0;
}

static void complete_order(struct dotnet *dotnet)
{
	const struct xtrace_arena *arena =
		&dotnet->profiler->parts.items->placed.arena;
	struct xtrace_method_entries entries = xtrace_method_entries(arena);

	dotnet->order.write_call = entries.call;
	dotnet->order.write_event = entries.event;
	dotnet->order.gate_number = arena->header.first_number;
	dotnet->must_ask = true;
}

int dotnet_switch(struct attachment *attachment)
{
	struct dotnet *dotnet = &attachment->dotnet;
	int err = 0;

	if (!dotnet->profiler || !dotnet->profiler->nr_live)
		return 0;
	if (!is_idle(dotnet)) {
		/* Come back when it has answered. */
		dotnet->is_asked = true;
		return 0;
	}
	if (!dotnet->order.write_call)
		complete_order(dotnet);
	vec_for_each(assembly, &dotnet->assemblies)
		if (!err && assembly->object && assembly->object->mapped)
			err = switch_assembly(attachment, assembly);
	return err ?: dotnet->must_ask ? ask(attachment) : 0;
}

int dotnet_settle(struct attachment *attachment)
{
	if (!attachment->dotnet.profiler)
		return 0;
	return await_answer(attachment)		 ?:
		       dotnet_switch(attachment) ?:
						   await_answer(attachment);
}

/* What a started program will load cannot be checked beforehand. */
static void explain_silence(const struct attachment *attachment)
{
	const struct dotnet *dotnet = &attachment->dotnet;
	pid_t pid = attachment->process.pid;

	if (dotnet->profiler && !dotnet->has_traced)
		pr_warn("no method that process %d loaded matches the filter",
			pid);
	else if (!dotnet->profiler && dotnet->has_runtime)
		pr_warn("no method of process %d was traced; that takes --dotnet, and no DOTNET_EnableDiagnostics=0",
			pid);
}

void dotnet_release(struct attachment *attachment)
{
	if (attachment->context->options->launched &&
	    !attachment->stream.events)
		explain_silence(attachment);
	vec_free(&attachment->dotnet.assemblies);
}
