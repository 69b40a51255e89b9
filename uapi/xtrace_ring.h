/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The rings and their records. The traced process can write all of this memory,
 * so a reader fetches each value once and checks it before use.
 *
 * Ring N starts at N * (XTRACE_RING_DATA + data_size) in the mapping. Positions
 * count bytes and wrap at 2^32; position P is at offset P % data_size in the
 * data. To read a ring:
 *
 *	load-acquire head	(A, pairs with the writer's commit)
 *	take the records from tail up to head
 *	store-release tail	(B, pairs with the writer's load of tail)
 *
 * Behind the last ring come XTRACE_NR_SEATS words that only writers use, and then
 * the site table: see enum xtrace_site_flags.
 */
#ifndef _UAPI_XTRACE_RING_H
#define _UAPI_XTRACE_RING_H

#include <linux/types.h>

#define XTRACE_RING_VERSION 1
#define XTRACE_RING_DATA    4096

enum xtrace_protocol {
	/* Writers append in an rseq critical section. */
	XTRACE_PROTOCOL_RSEQ = 1,
	/*
	 * Every free 8-byte word holds xtrace_ring_vacancy(), and writers
	 * compare-and-swap their words in, first to last; head moves once the
	 * first is in. So the reader has three more duties:
	 *
	 * - If a record's last word is still vacant, compare-and-swap it to 0,
	 *   and on success skip the record. Its writer, if alive, starts again.
	 * - Before moving tail, mark what it passes vacant for the next lap, in
	 *   rising order.
	 * - Take a head that is behind tail for an empty ring.
	 *
	 * On ARM these writers cannot learn their CPU, and pick a ring by their
	 * thread's id. Neither struct xtrace_ring's @cpu nor XTRACE_RECORD_CPU
	 * then says where an event happened.
	 */
	XTRACE_PROTOCOL_ATOMIC = 2,
};

/**
 * struct xtrace_ring - the start of a ring
 * @version: XTRACE_RING_VERSION
 * @protocol: an enum xtrace_protocol
 * @cpu: whose events it takes
 * @data_offset: XTRACE_RING_DATA
 * @data_size: a power of two
 * @reserved0: zero
 * @seed: of the vacancy marks
 * @reserved1: zero
 * @head: the position after the last record
 * @limit: the writers' cache of how far they may go
 * @lost: how many events found the ring full
 * @lost_since: the counter at the first loss after @lost was last equal to
 *	@lost_seen. It may be stale, but is never too late
 * @lost_until: the counter at the latest loss. With XTRACE_PROTOCOL_ATOMIC it
 *	may be too early
 * @handed_over: among atomic writers, the second word of a record that a forked
 *	child has finished for its parent
 * @shed: how many events were left out for XTRACE_SITE_SHED
 * @left_out: how many events were left out because their thread's id was another
 *	task's. Only the first ring counts them
 * @reserved2: zero
 * @tail: the position up to which the reader is done
 * @reserve: the reader's choice. With fewer bytes than this free, the ring is
 *	under pressure
 * @lost_seen: the value of @lost that the reader has accounted for
 *
 * The constants, the writers' fields and the reader's are 128 bytes apart.
 */
struct xtrace_ring {
	__u32 version;
	__u32 protocol;
	__u32 cpu;
	__u32 data_offset;
	__u32 data_size;
	__u32 reserved0;
	__aligned_u64 seed;
	__u8 reserved1[96];

	__u32 head;
	__u32 limit;
	__aligned_u64 lost;
	__aligned_u64 lost_since;
	__aligned_u64 lost_until;
	__aligned_u64 handed_over;
	__aligned_u64 shed;
	__aligned_u64 left_out;
	__u8 reserved2[72];

	__u32 tail;
	__u32 reserve;
	__aligned_u64 lost_seen;
};

/* The mark of both words of the free slot at @position. Its type is 0. */
static inline __u64 xtrace_ring_vacancy(__u64 seed, __u32 position)
{
	return seed ^ (__u64)position << 32;
}

/*
 * The site table has a 32-bit word for each sled number below the nr_sites of
 * MAP_RINGS, and one more that stands for all other numbers. Through it a reader
 * steers the writers without patching, and they limit themselves while it is
 * away. A word starts as 0, which records every event in full. ARM32's writers
 * ignore the table.
 */
enum xtrace_site_flags {
	/* One-slot records get XTRACE_RECORD_COUNTED, and few are stamped. */
	XTRACE_SITE_COUNTED = 0x1,
	/*
	 * Write nothing, and add to the ring's @shed. Only the reader clears it. With
	 * XTRACE_SITE_COUNTED too, the site is muted: not even that is done.
	 */
	XTRACE_SITE_SHED = 0x2,
	/*
	 * The bits above the flags are a credit, of which each event under
	 * pressure takes one. A writer that finds none left, or finds its ring
	 * full, makes the word this flag, XTRACE_SITE_SHED and the time: bits 13
	 * to 41 of the counter. So busy sites fall silent first, and no event goes
	 * into the ring's @lost.
	 */
	XTRACE_SITE_MAY_SHED = 0x4,
};

#define XTRACE_SITE_FLAG_BITS 3
/* A shed site's word, without its flags, is the counter shifted by this. */
#define XTRACE_SITE_TIME_SHIFT 10
#define XTRACE_NR_SEATS	       4096

/* Skip types that you do not know; xtrace_record_span() works for all. */
enum xtrace_record_type {
	XTRACE_RECORD_ENTER = 0x01,
	XTRACE_RECORD_EXIT = 0x02,
	XTRACE_RECORD_TAIL = 0x03,
	/* Only from read(): what follows is from the CPU in the number. */
	XTRACE_RECORD_CPU = 0x04,

	/* Added to the first three, for a site with XTRACE_SITE_COUNTED. */
	XTRACE_RECORD_COUNTED = 0x10,
	/*
	 * Added to that, where the counter's bits mean nothing. The event came after
	 * the ring's last stamp. A thread's first record after one in another ring
	 * has a stamp, and so has one in every 256 slots.
	 */
	XTRACE_RECORD_UNSTAMPED = 0x20,

	/* Types with this bit are a struct xtrace_long_record. */
	XTRACE_RECORD_LONG = 0x80,
	/* Values: the integer, then the floating-point argument registers. */
	XTRACE_RECORD_ENTER_VALUES = 0x81,
	/* Values: the integer, then the floating-point result registers. */
	XTRACE_RECORD_EXIT_VALUES = 0x82,
	/* Value: where an indirect tail call goes. */
	XTRACE_RECORD_TAIL_TO = 0x83,
	/* Value: the first argument. */
	XTRACE_RECORD_ENTER_FIRST_ARG = 0x84,
	/* Value: the type, 0 for a custom event. The payload follows. */
	XTRACE_RECORD_CUSTOM_EVENT = 0x85,
	XTRACE_RECORD_TYPED_EVENT = 0x86,
	/* Only from read(). Values: how many, and the counter from and to. */
	XTRACE_RECORD_LOSS = 0x87,

	/*
	 * Added to ENTER_VALUES and EXIT_VALUES. The thread has just passed its
	 * arena's probe point, with the record's length as its ticket.
	 */
	XTRACE_RECORD_PROBED = 0x08,
};

#define XTRACE_SLOT_SIZE    16
#define XTRACE_TID_BITS	    22
#define XTRACE_COUNTER_BITS 42
#define XTRACE_MAX_PAYLOAD  2048
#define XTRACE_MAX_RECORD   4096

#define XTRACE_INBOX_SLOTS 8192

/**
 * struct xtrace_roster - whose threads write to rings that processes share
 * @seed: the rings' own. Any other value stops every writer
 * @nr_posted: raised after each store to @inbox
 * @reserved: zero
 * @inbox: each slot is 0, or has a thread's id and, in its upper half, the id of
 *	that process's first thread to record. The reader clears what it takes
 * @known: a bit for each thread id that has been posted
 *
 * It follows the site table, at the next multiple of 128 bytes. A thread posts
 * itself before its first record, so take the inbox after reading the heads. Once
 * a thread has ended, set its seat to all ones and clear its bit.
 *
 * A new process whose first thread's id is known already has inherited that id,
 * as after a raw clone(). Its events go into the first ring's @left_out.
 */
struct xtrace_roster {
	__aligned_u64 seed;
	__aligned_u64 nr_posted;
	__u8 reserved[112];
	__aligned_u64 inbox[XTRACE_INBOX_SLOTS];
	__u32 known[(1U << XTRACE_TID_BITS) / 32];
};

/**
 * struct xtrace_record - one slot
 * @info: the type in the top 8 bits; below, the sled's number or, in a long
 *	record, the record's size in bytes
 * @stack: xtrace_record_stack() of the function's stack pointer
 * @counter: the low half of the CPU's cycle counter
 * @thread: 10 more bits of the counter; below, the thread's id in its own pid
 *	namespace
 */
struct xtrace_record {
	__u32 info;
	__u32 stack;
	__u32 counter;
	__u32 thread;
};

/**
 * struct xtrace_long_record - several slots, padded with arbitrary bytes
 * @head: the first slot
 * @number: the sled's
 * @length: of an event's payload, before it was cut to XTRACE_MAX_PAYLOAD; or
 *	the ticket of XTRACE_RECORD_PROBED
 * @values: by type
 *
 * In a ring it may continue at the start of the data; from read() it is whole.
 */
struct xtrace_long_record {
	struct xtrace_record head;
	__u32 number;
	__u32 length;
	__aligned_u64 values[];
};

#define XTRACE_STACK_FACTOR 0x9e3779b9U

/* Keeps the distances within a stack, and tells apart stacks 4 GiB apart. */
static inline __u32 xtrace_record_stack(__u64 pointer)
{
	return (__u32)pointer + (__u32)(pointer >> 32) * XTRACE_STACK_FACTOR;
}

static inline __u32 xtrace_record_type(__u32 info)
{
	return info >> 24;
}

static inline __u32 xtrace_record_number(__u32 info)
{
	return info & 0xffffff;
}

/* How many bytes of the ring a record takes, or 0 if @info is nonsense. */
static inline __u32 xtrace_record_span(__u32 info)
{
	__u32 size = xtrace_record_number(info);

	if (!(xtrace_record_type(info) & XTRACE_RECORD_LONG))
		return xtrace_record_type(info) ? XTRACE_SLOT_SIZE : 0;
	if (size < sizeof(struct xtrace_long_record) ||
	    size > XTRACE_MAX_RECORD)
		return 0;
	return (size + XTRACE_SLOT_SIZE - 1) & ~(XTRACE_SLOT_SIZE - 1U);
}

static inline __u32 xtrace_record_tid(const struct xtrace_record *record)
{
	return record->thread & ((1U << XTRACE_TID_BITS) - 1);
}

/* The low XTRACE_COUNTER_BITS of the counter. */
static inline __u64 xtrace_record_counter(const struct xtrace_record *record)
{
	return (__u64)(record->thread >> XTRACE_TID_BITS) << 32 |
	       record->counter;
}

#endif /* _UAPI_XTRACE_RING_H */
