/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading a capture's values in the thread that has hit a uprobe. The kernel brings in
 * a page that is not resident, and turns any other fault into an error.
 */
#ifndef XTRACE_RECORD_SOURCE_UPROBES_FETCH_BPF_H
#define XTRACE_RECORD_SOURCE_UPROBES_FETCH_BPF_H
#include "ctl/record/source/bpf/kernel/members.h"
#include "ctl/record/source/uprobes/record.h"

/* No page is smaller. */
#define PAGE_BYTES 4096
#define WORD_BYTES 8
/* A power of two. A byte past the limit tells whether text goes on, and a NUL follows. */
#define TEXT_ROOM (2 * FETCH_MAX_TEXT)
#define READING_BYTES     \
	(FETCH_ALL_TEXT + \
	 FETCH_MAX_VALUES * (sizeof(struct fetched) + WORD_BYTES))

/* Each thread has its own, since a read may sleep. */
struct scratch {
	/* With a word to spare, for a value in the last register's upper half. */
	__u64 registers[FETCH_REGISTER_BYTES / WORD_BYTES + 1];
	__u64 stack;
	/* What the last path has yielded. */
	__u64 word;
	struct reading_record record;
	/* The verifier knows only that each of a text's two pieces fits. */
	__u8 bytes[READING_BYTES + sizeof(struct fetched) + FETCH_MAX_TEXT +
		   TEXT_ROOM + WORD_BYTES];
};

_Static_assert(sizeof(struct scratch) < 8000,
	       "recent kernels give a task's storage at most 8K");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct scratch);
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_FETCH_LISTS);
	__type(key, struct fetch_key);
	__type(value, struct fetch_list);
} fetch_lists SEC(".maps");

/* In a way that clang cannot reason away, so that the verifier sees it. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	barrier_var(value);
	if (value > limit)
		value = limit;
	barrier_var(value);
	return value;
}

/* The functions that are not static are verified only once, which keeps that quick. */
__noinline int follow_path(const struct fetch_path *path,
			   struct scratch *scratch)
{
	__u64 word, source;

	if (!path || !scratch)
		return -1;
	source = at_most(path->source, FETCH_REGISTER_BYTES);
	word = *(__u64 *)((__u8 *)scratch->registers + source);
	if (path->source == FETCH_STACK)
		word = scratch->stack;
	for (__u32 i = 0; i < FETCH_MAX_LOADS && i < path->nr_loads; i++) {
		__u64 size = i + 1 == path->nr_loads ? path->last_size :
						       WORD_BYTES;

		scratch->word = 0;
		if (bpf_copy_from_user(&scratch->word,
				       at_most(size, WORD_BYTES),
				       (void *)(word + path->offsets[i])))
			return -1;
		word = scratch->word;
	}
	scratch->word = fetch_finish(path, word);
	return 0;
}

/* Returns how many bytes it has read. Only the slow way reads past a NUL. */
static __always_inline __u32 read_text(__u8 *to, __u64 address, __u64 size)
{
	long count = bpf_probe_read_user_str(to, size + 1, (void *)address);
	__u64 first = PAGE_BYTES - address % PAGE_BYTES;

	if (count > 0)
		return count < size ? count : size;
	first = at_most(first < size ? first : size, FETCH_MAX_TEXT + 1);
	if (bpf_copy_from_user(to, first, (void *)address))
		return FETCH_FAILED;
	if (bpf_copy_from_user(to + first, (size - first) % TEXT_ROOM,
			       (void *)(address + first)))
		return first;
	return size;
}

/* Append a struct fetched to the reading. */
__noinline int fetch_one(const struct fetch *fetch, struct scratch *scratch)
{
	struct fetched *fetched;
	__u64 length;

	if (!fetch || !scratch)
		return -1;
	fetched = (void *)scratch->bytes +
		  at_most(scratch->record.size, READING_BYTES);
	scratch->record.size += sizeof(*fetched);
	fetched->size = FETCH_FAILED;
	length = fetch->max_length;
	if (fetch->has_length) {
		if (follow_path(&fetch->length, scratch) ||
		    (__s64)scratch->word < 0)
			return 0;
		length = at_most(scratch->word, 0xffffffff);
	}
	fetched->max_length = length;
	if (follow_path(&fetch->value, scratch))
		return 0;

	if (fetch->text_limit) {
		length = length > fetch->text_limit ? fetch->text_limit + 1 :
						      length;
		fetched->size = read_text((__u8 *)(fetched + 1), scratch->word,
					  at_most(length, FETCH_MAX_TEXT + 1));
	} else {
		*(__u64 *)(fetched + 1) = scratch->word;
		fetched->size = WORD_BYTES;
	}
	if (fetched->size != FETCH_FAILED)
		scratch->record.size += (fetched->size + WORD_BYTES - 1) &
					-WORD_BYTES;
	return 0;
}

static __always_inline struct scratch *get_scratch(void)
{
	return bpf_task_storage_get(&scratches, bpf_get_current_task_btf(),
				    NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline struct fetch_list *find_list(__u32 place, __u32 number)
{
	struct fetch_key key = { place, number };

	return bpf_map_lookup_elem(&fetch_lists, &key);
}

/* @scratch has the registers. If the buffer is full, the values are missed. */
static __always_inline void put_reading(const struct fetch_list *list,
					struct scratch *scratch, __u64 stack,
					__u32 ticket)
{
	struct reading_record *record = &scratch->record;

	scratch->stack = stack + list->stack_correction;
	record->head = (struct kernel_record){
		.process = KERNEL_ANY_PROCESS,
		.tid = own_id(bpf_get_current_task_btf()),
		.detail = list->point,
	};
	record->ticket = ticket;
	record->size = 0;
	for (__u32 i = 0; i < FETCH_MAX_VALUES && i < list->count; i++)
		fetch_one(&list->fetches[i], scratch);
	bpf_ringbuf_output(&records, record,
			   sizeof(*record) +
				   at_most(record->size, READING_BYTES),
			   BPF_RB_NO_WAKEUP);
}

#endif
