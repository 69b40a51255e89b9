// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Talking to the profiler. The tracer writes an order and each assembly's modes,
 * then asks; the profiler carries them out, then answers. Nothing is written while
 * an answer is outstanding, so a change may take several polls.
 */
#include "ctl/record/source/dotnet/dotnet.h"
#include "trampolines/sled.h"

#define ANSWER_WAIT_NS	(20 * NSEC_PER_SEC)
#define ANSWER_RETRY_NS NSEC_PER_MSEC
/* For all of a process's listings; ASP.NET Core's take a tenth of it. */
#define MAX_LISTING_BYTES (UINT64_C(256) << 20)

#define write_field(dotnet, base, type, field, value)                         \
	tracee_write((dotnet)->source.tracee, (base) + offsetof(type, field), \
		     value, sizeof(((type *)NULL)->field))

static int fail_mailbox(const struct dotnet *dotnet)
{
	if (tracee_memory_is_gone(dotnet->tracee))
		return -ESRCH;
	return fail(
		-EPROTO,
		"cannot understand the .NET profiler in process %d; restart it with this release's 'xtracectl flags dotnet'",
		dotnet->tracee->process->pid);
}

static void note_late_assemblies(struct dotnet *dotnet)
{
	struct gap gap = { .end = now_ns(), .cause = GAP_LATE };

	vec_for_each(assembly, &dotnet->assemblies) {
		if (!assembly->is_claimed || !assembly->late_since_ns)
			continue;
		if (assembly->object->nr_live) {
			gap.object = binary_object(assembly->object->binary);
			stream_note_gap(&dotnet->tracee->stream,
					assembly->late_since_ns, &gap);
		}
		assembly->late_since_ns = 0;
	}
}

static bool is_idle(const struct dotnet *dotnet)
{
	return dotnet->mailbox.asked == dotnet->mailbox.answered;
}

static int read_mailbox(struct dotnet *dotnet)
{
	struct xtrace_mailbox *mailbox = &dotnet->mailbox;

	if (tracee_read(dotnet->tracee, dotnet->address, mailbox,
			sizeof(*mailbox)) ||
	    mailbox->version != XTRACE_MAILBOX_VERSION ||
	    mailbox->nr_assemblies > XTRACE_MAX_ASSEMBLIES)
		return fail_mailbox(dotnet);
	if (!dotnet->is_asked || !is_idle(dotnet))
		return 0;

	dotnet->is_asked = false;
	note_late_assemblies(dotnet);
	return 0;
}

static int await_answer(struct dotnet *dotnet)
{
	u64 deadline = now_ns() + ANSWER_WAIT_NS;
	int err;

	while (!(err = read_mailbox(dotnet)) && !is_idle(dotnet)) {
		if (now_ns() > deadline)
			return fail(
				-ETIMEDOUT,
				"the .NET profiler in process %d does not answer; let the process run, if it is stopped",
				dotnet->tracee->process->pid);
		tracee_sleep(dotnet->tracee, ANSWER_RETRY_NS);
	}
	return err;
}

static int ask(struct dotnet *dotnet)
{
	dotnet->mailbox.asked++;
	dotnet->is_asked = true;
	dotnet->must_ask = false;
	if (write_field(dotnet, dotnet->address, struct xtrace_mailbox, order,
			&dotnet->order) ||
	    write_field(dotnet, dotnet->address, struct xtrace_mailbox, asked,
			&dotnet->mailbox.asked))
		return fail_mailbox(dotnet);
	return 0;
}

static bool names_framework(const struct globs *globs)
{
	vec_for_each(pattern, &globs->patterns)
		if (xtrace_names_framework(basename(*pattern)))
			return true;
	return false;
}

static int greet(struct dotnet *dotnet, struct object *profiler, u64 address)
{
	const struct filter *filter = dotnet->tracee->selection->filter;
	int err;

	dotnet->address = address;
	err = read_mailbox(dotnet);
	if (err)
		return err;

	dotnet->profiler = profiler;
	profiler->functions[0] |= FUNCTION_WANTED;
	profiler->nr_wanted = 1;
	dotnet->failures_seen = dotnet->mailbox.nr_failures;
	dotnet->order.session = dotnet->mailbox.order.session + 1 ?: 1;
	dotnet->order.with_framework = names_framework(&filter->functions) ||
				       names_framework(&filter->objects);
	if (dotnet->tracee->complete_ns)
		return 0;
	/* Nothing is recorded yet, and the filter is to be checked. */
	err = await_answer(dotnet) ?: ask(dotnet);
	return err ?: await_answer(dotnet);
}

static struct object *read_object(struct dotnet *dotnet,
				  const struct xtrace_assembly *about)
{
	struct binary *binary;
	char *listing;

	dotnet->listing_bytes += about->listing_size;
	if (dotnet->listing_bytes > MAX_LISTING_BYTES)
		return NULL;
	listing = xmalloc(about->listing_size);
	if (tracee_read(dotnet->tracee, about->listing, listing,
			about->listing_size)) {
		free(listing);
		return NULL;
	}
	binary = binaries_get_assembly(&dotnet->tracee->context->binaries,
				       listing, about->listing_size,
				       about->nr_methods);
	return binary ? object_new(binary, 0, 0) : NULL;
}

static int add_assembly(struct dotnet *dotnet, u64 address,
			const struct xtrace_assembly *about)
{
	struct assembly assembly = { .address = address,
				     .modes = about->modes };
	u64 first = about->claim.first_number;
	u64 end = first + (u64)about->nr_methods * XTRACE_NR_HOOKS;
	struct object *object = NULL;

	if (end > XTRACE_MAX_SLEDS)
		return fail_mailbox(dotnet);
	if (first)
		dotnet->tracee->arenas.next_number =
			max(dotnet->tracee->arenas.next_number, (u32)end);

	if (about->nr_methods && !about->is_unloaded &&
	    (!about->is_framework || dotnet->order.with_framework)) {
		object = read_object(dotnet, about);
		if (!object)
			return fail_mailbox(dotnet);
		object->parts.items->numbered = first;
		object->parts.items->placed.arena.header.first_number = first;
		object->parts.items->placed.arena.header.nr_sleds = end - first;
		vec_push(&dotnet->objects.list, object);
	}
	assembly.object = object;
	if (!dotnet->mailbox.holds_loads)
		assembly.late_since_ns = dotnet->tracee->complete_ns;
	vec_push(&dotnet->assemblies, assembly);
	return 0;
}

static int read_assembly(struct dotnet *dotnet, u32 index)
{
	struct xtrace_assembly about;
	u64 address = dotnet->mailbox.assemblies + index * sizeof(about);
	struct object *object;
	int err = 0;

	if (tracee_read(dotnet->tracee, address, &about, sizeof(about)))
		return fail_mailbox(dotnet);
	if (index == dotnet->assemblies.count)
		err = add_assembly(dotnet, address, &about);
	object = err ? NULL : dotnet->assemblies.items[index].object;
	if (object)
		object->mapped = !about.is_unloaded;
	if (object && object->mapped && !object->chosen)
		object_choose(object, dotnet->tracee->selection);
	if (object && !object->mapped)
		object->nr_live = 0;
	return err;
}

u64 profiler_mailbox(const struct binary *binary)
{
	u64 address;

	if (!binary || !binary->image || binary->image->nr_sleds != 1 ||
	    image_find_symbol(binary->image, XTRACE_MAILBOX_SYMBOL, &address))
		return 0;
	return address;
}

static int find_profiler(struct dotnet *dotnet)
{
	struct tracee *tracee = dotnet->tracee;

	vec_for_each(file, &tracee->files) {
		u64 mailbox = profiler_mailbox(file->binary);
		struct object *object =
			mailbox ? objects_get(&dotnet->objects, file) : NULL;
		const struct mapping *data;

		if (file->binary &&
		    !strcmp(basename(file->binary->path), RUNTIME_FILE))
			dotnet->has_runtime = true;
		file->is_taken |= !!mailbox;
		if (!object || dotnet->profiler)
			continue;
		data = maps_find(&tracee->maps, object->bias + mailbox);
		if (data && data->writable)
			return greet(dotnet, object, object->bias + mailbox);
		/* The loader maps a library's code before its data. */
		tracee->must_scan = true;
	}
	return dotnet->profiler ? read_mailbox(dotnet) : 0;
}

int dotnet_scan(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
	const struct xtrace_mailbox *mailbox = &dotnet->mailbox;
	int err;

	dotnet->tracee = source->tracee;
	err = find_profiler(dotnet);
	source->tracee->is_instrumented |=
		dotnet->has_runtime || source->tracee->context->options->dotnet;
	if (err || !dotnet->profiler)
		return err;

	dotnet->changes_seen = mailbox->changes;
	for (u32 i = 0; i < mailbox->nr_assemblies && !err; i++)
		err = read_assembly(dotnet, i);
	if (mailbox->nr_failures != dotnet->failures_seen)
		tracee_warn(
			dotnet->tracee,
			"the .NET runtime of process %d has refused to hook some methods, which are not traced",
			dotnet->tracee->process->pid);
	dotnet->failures_seen = mailbox->nr_failures;
	return err;
}

bool dotnet_has_news(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
	struct xtrace_mailbox now;

	if (!dotnet->profiler)
		return false;
	return tracee_read(dotnet->tracee, dotnet->address, &now,
			   sizeof(now)) ||
	       now.changes != dotnet->changes_seen ||
	       now.nr_failures != dotnet->failures_seen ||
	       (now.asked == now.answered &&
		(dotnet->is_asked || dotnet->must_ask));
}

static int give_numbers(struct dotnet *dotnet, struct object *object)
{
	struct xtrace_arena_header *header =
		&object->parts.items->placed.arena.header;
	int err = tracee_check_numbers(dotnet->tracee,
				       object->binary->image->nr_sleds,
				       object->binary->path);

	if (err)
		return err;
	header->first_number = dotnet->tracee->arenas.next_number;
	dotnet->tracee->arenas.next_number += header->nr_sleds;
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

static int switch_assembly(struct dotnet *dotnet, struct assembly *assembly)
{
	struct object *object = assembly->object;
	struct xtrace_claim claim = { .session = dotnet->order.session };
	int err = 0;

	if (!update_modes(object, dotnet->tracee->selection))
		return 0;
	if (object->nr_wanted && !object->parts.items->numbered)
		err = give_numbers(dotnet, object);
	if (err)
		return err;

	claim.first_number =
		object->parts.items->placed.arena.header.first_number;
	if (tracee_write(dotnet->tracee, assembly->modes, object->modes,
			 object->binary->image->nr_functions) ||
	    write_field(dotnet, assembly->address, struct xtrace_assembly,
			claim, &claim))
		return fail_mailbox(dotnet);
	object_note_changes(
		object, assembly->is_claimed ? &dotnet->tracee->stream : NULL,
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

int dotnet_switch(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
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
			err = switch_assembly(dotnet, assembly);
	return err ?: dotnet->must_ask ? ask(dotnet) : 0;
}

int dotnet_settle(struct source *source)
{
	struct dotnet *dotnet = to_dotnet(source);
	int err;

	if (!dotnet->profiler)
		return 0;
	err = await_answer(dotnet) ?: dotnet_switch(source);
	return err ?: await_answer(dotnet);
}
