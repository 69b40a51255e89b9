/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A binary at one address in one process, and the state of its sleds. It is kept
 * when the library is unloaded: the rings may still name its sleds, and the
 * library may come back.
 */
#ifndef XTRACE_RECORD_SOURCE_SLEDS_OBJECT_H
#define XTRACE_RECORD_SOURCE_SLEDS_OBJECT_H

#include "ctl/process/arenas.h"
#include "ctl/record/drain/stream.h"
#include "ctl/record/source/selection.h"

#define FUNCTION_WANTED BIT(0)
#define FUNCTION_LIVE	BIT(1)
/* Something else has changed one of its sleds, so none of them is used. */
#define FUNCTION_FOREIGN BIT(2)
/* It has a sled that tells when it ends. */
#define FUNCTION_PAIRED BIT(3)
/* One of its sleds has no arena; and the user has heard so. */
#define FUNCTION_OUT_OF_REACH BIT(4)
#define FUNCTION_REPORTED     BIT(5)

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
	/* What is wanted of it has been worked out. */
	bool chosen;
	/* It is about to be registered; it has been, and is not yet armed. */
	bool due;
	bool awaits_arming;
	/* How often in a row the backend has not found it mapped. */
	u8 nr_misses;
	/* The backend has those of its parts that there was room for. */
	bool registered;
	/* It cannot be traced, and the user has been told. */
	bool refused;
	/* A part has no arena because that might stop the heap from growing. */
	bool spares_heap;
	/* At least one, and they never move. */
	VEC(struct object_part) parts;

	/* FUNCTION_* by function, and an enum xtrace_mode by sled. */
	u8 *functions;
	u8 *modes;
	u32 nr_wanted;
	u32 nr_live;
	/* Of the wanted ones. */
	u32 nr_out_of_reach;

	/* A patched sled and its bytes, which a fresh mapping would lack. */
	u64 sentinel;
	u64 sentinel_bytes;
};

struct object *object_new(struct binary *binary, u64 bias, u64 inode);
void object_free(struct object *object);

/* Work out which functions are wanted. This may be slow, and changes no text. */
void object_choose(struct object *object, const struct selection *selection);

/* Cut its sleds into parts, the same way in every process. */
void object_divide(struct object *object, u64 inode);
/* Lay out the arenas for the protocol and the offsets in @like. */
int object_plan(struct object *object, const struct xtrace_arena_header *like);

/* Fail if process @pid has too few sled numbers left for it. */
int object_check_numbers(const struct object *object,
			 const struct arenas *arenas, pid_t pid);

/* Hand a planned @part to the backend, with @known for its arena. */
int object_reuse(struct object *object, struct object_part *part,
		 struct backend *backend, const struct known_arena *known);
/* The same for each part that one of @arenas, or a new one, is in reach of. */
int object_register(struct object *object, struct backend *backend,
		    struct arenas *arenas, struct maps *maps);
void object_unregister(struct object *object, struct backend *backend);

/*
 * Bring the sleds in line with what is wanted. @stream is NULL until the object
 * is armed, and from then on hears of each change and @why it was made.
 */
int object_switch(struct object *object, struct backend *backend,
		  const struct selection *selection, struct stream *stream,
		  enum function_change why);

/* Take the functions that are wanted for live, and tell @stream as above. */
void object_note_changes(struct object *object, struct stream *stream,
			 enum function_change why);

/* Whether the patched text has been unmapped, or mapped afresh. */
bool object_lost_its_text(const struct object *object,
			  const struct process *process);

/* After a detach that used the object's own sites: whether a live one resisted. */
bool object_was_overwritten(const struct object *object);

#endif
