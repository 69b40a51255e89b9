/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An object is a binary at one address in one process, with the state of its
 * sleds. It goes through these steps:
 *
 *	mapped		a scan has found it
 *	chosen		its functions are marked as wanted or not
 *	due		something is wanted, so the next install takes it
 *	registered	the backend has it, and its sleds can be switched
 *	refused		instead: it cannot be traced, and the user has been told
 *
 * Unloading a library unregisters it. The object is kept, since the rings may still
 * name its sleds, and the library may come back.
 */
#ifndef XTRACE_RECORD_SOURCE_SLEDS_OBJECT_H
#define XTRACE_RECORD_SOURCE_SLEDS_OBJECT_H

#include "ctl/record/source/source.h"

#define FUNCTION_WANTED BIT(0)
#define FUNCTION_LIVE	BIT(1)
/* Something else has changed one of its sleds, so none of them is used. */
#define FUNCTION_FOREIGN BIT(2)
/* It has a sled that tells when it ends. */
#define FUNCTION_PAIRED BIT(3)
/* One of its sleds has no arena; and the user has heard so. */
#define FUNCTION_OUT_OF_REACH BIT(4)
#define FUNCTION_REPORTED     BIT(5)
/* It is patched only for the sake of those that jump to it; see tails.h. */
#define FUNCTION_FOLLOWED BIT(6)

/*
 * A run of sleds with an arena of its own, which is an object to the backend.
 * Only text that is large beside the range of a jump has several.
 */
struct object_part {
	struct backend_object placed;
	/* An index into the image's sleds. */
	u32 first;
	/* The backend has it. */
	bool registered;
	/* Its sleds have had numbers, which the arena's header holds. */
	bool numbered;
};

#define for_each_part(part, object) vec_for_each(part, &(object)->parts)

struct object {
	struct binary *binary;
	u64 bias;
	bool mapped;
	bool chosen;
	bool due;
	bool registered;
	bool refused;
	/* It has been registered since the last arming. */
	bool is_new;
	/* Which functions are followed may have changed since the last switch. */
	bool must_switch;
	/* How often in a row the backend has not found it mapped. */
	u8 nr_misses;
	/* A part has no arena because that might stop the heap from growing. */
	bool spares_heap;
	/* At least one, and they never move. */
	VEC(struct object_part) parts;

	/* FUNCTION_* by function, and an enum xtrace_mode by sled. */
	u8 *functions;
	u8 *modes;
	u32 nr_wanted;
	u32 nr_live;
	u32 nr_followed;
	/* Of the wanted ones. */
	u32 nr_out_of_reach;

	/* A patched sled and its bytes, which a fresh mapping would lack. */
	u64 sentinel;
	u64 sentinel_bytes;
};

struct objects {
	VEC(struct object *) list;
};

#define for_each_object(object, objects)                                     \
	for (struct object **__at = (objects)->list.items, *object;          \
	     __at && __at < (objects)->list.items + (objects)->list.count && \
	     (object = *__at);                                               \
	     __at++)

/* Whether a function with these FUNCTION_* is to be patched, for any of the @reasons. */
static inline bool function_is_due(u8 function, u8 reasons)
{
	return function & reasons &&
	       !(function & (FUNCTION_FOREIGN | FUNCTION_OUT_OF_REACH));
}

struct object *object_new(struct binary *binary, u64 bias, u64 inode);
/* Work out which functions are wanted. This may be slow, and changes no text. */
void object_choose(struct object *object, const struct selection *selection);

/* Cut its sleds into parts, the same way in every process. */
void object_divide(struct object *object, u64 inode);
/* Lay out the arenas for the protocol and the offsets in @like. */
int object_plan(struct object *object, const struct xtrace_arena_header *like);
/* Hand the backend each planned part that an arena can be in reach of. */
int object_register(struct object *object, struct tracee *tracee);
void object_unregister(struct object *object, struct tracee *tracee);
/* Close the sleds that another tracer left open. Returns 1 if it had an arena. */
int object_restore(struct object *object, struct tracee *tracee);

/*
 * Bring the sleds in line with what is wanted. @stream is NULL until the object
 * is armed, and from then on hears of each change and @why it was made.
 */
int object_switch(struct object *object, struct tracee *tracee,
		  struct stream *stream, enum function_change why);
/* Take the functions that are wanted for live, and tell @stream as above. */
void object_note_changes(struct object *object, struct stream *stream,
			 enum function_change why);

/* The object that @file maps, which this marks as mapped; NULL if none. */
struct object *objects_get(struct objects *objects,
			   const struct mapped_file *file);
/* Plan, register and switch the objects that are due. */
int objects_install(struct objects *objects, struct tracee *tracee);
/* After the backend's detach. */
void objects_release(struct objects *objects, struct tracee *tracee);

/* As the operations of struct source_ops with these names. */
bool objects_explain_record(struct objects *objects, struct tracee *tracee,
			    u32 number, u32 type, struct site_meaning *meaning);
void objects_find_tails(struct objects *objects, struct tracee *tracee);
bool objects_follow(struct objects *objects, struct tracee *tracee,
		    const struct mapped_file *file, u64 address);
u32 objects_function_at(struct objects *objects, const struct tracee *tracee,
			u64 address);
u32 objects_function_named(struct objects *objects, const char *symbol);

/* Choose the live sled by which a reload is noticed. Again after a batch. */
void object_post_sentinel(struct object *object, struct tracee *tracee);

#endif
