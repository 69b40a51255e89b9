/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/xtrace. One open file is one attachment to one address
 * space. The usual order is:
 *
 *	BIND, MAP_RINGS, mmap(), ADD_OBJECT and PATCH for each object, ARM,
 *	poll() and read the rings, DETACH.
 *
 * Closing the file detaches too, so a tracer may die at any moment.
 *
 * Every struct starts with its own size and grows only at the end. A longer
 * struct than the module knows is accepted if the extra bytes are zero (else
 * E2BIG). Unknown flags and non-zero reserved fields give EINVAL, and unknown
 * commands ENOTTY. Before BIND the other commands give ENOTCONN; after DETACH,
 * all but STATUS give ESHUTDOWN; once the address space is gone, those that
 * need it give ESRCH. The layout is the same on 32 and 64 bits.
 */
#ifndef _UAPI_XTRACE_H
#define _UAPI_XTRACE_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define XTRACE_DEVICE "/dev/xtrace"

/* Sled numbers in one address space, over its whole life. */
#define XTRACE_MAX_SLEDS     0x1000000U
#define XTRACE_MAX_OBJECTS   4096U
#define XTRACE_MAX_RINGS     4096U
#define XTRACE_MIN_RING_SIZE 4096U
#define XTRACE_MAX_RING_SIZE 0x40000000U

/*
 * Instead of mapping the rings, a tracer may read() whole records, at least this
 * many bytes at a time (EINVAL). It returns what there is, else waits for the
 * watermark, and gives 0 once the attachment is over and the rings are empty.
 * EBADMSG says that the process spoiled a ring, whose contents were dropped.
 * poll() gives POLLHUP after DETACH and once the address space is gone.
 */
#define XTRACE_MIN_READ 8192U

/**
 * struct xtrace_bind - choose the process
 * @size: of this struct
 * @flags: none yet
 * @pidfd: the process
 * @holder: out, with EBUSY: the tracer that has it, or 0 if it is not visible
 * @id: out: names this attachment in netlink messages
 *
 * The caller must be allowed to attach to the process with ptrace (EACCES). The
 * attachment is to its present address space and does not survive an exec.
 * EISCONN if already bound, ESRCH if it has no address space, ENOEXEC if it runs
 * another instruction set, EOPNOTSUPP if it has forbidden itself the counter.
 */
struct xtrace_bind {
	__u32 size;
	__u32 flags;
	__s32 pidfd;
	__u32 holder;
	__aligned_u64 id;
};

/**
 * struct xtrace_map_rings - create the rings and map them into the process
 * @size: of this struct
 * @flags: none yet
 * @protocol: an enum xtrace_protocol
 * @nr_rings: ring N takes the events of CPU N; those of other CPUs are strays
 * @ring_size: bytes of records in each, a power of two
 * @watermark: poll() wakes when a ring holds this many bytes; 0 means any
 * @address: out: where they are in the process. In: 0, or rings of the same
 *	shape that the module left parked in this process, to be used again
 *	(ESTALE if that is not what is there). With 0, the atomic protocol takes
 *	any such rings
 * @map_size: out: the length to mmap(), shared, at offset 0
 * @nr_sites: how many sled numbers the site table covers
 * @reserved: zero
 *
 * Once per attachment (EEXIST). EDQUOT if the binding user's quota is spent,
 * ENOSPC if the process would pass its RLIMIT_AS.
 */
struct xtrace_map_rings {
	__u32 size;
	__u32 flags;
	__u32 protocol;
	__u32 nr_rings;
	__u32 ring_size;
	__u32 watermark;
	__aligned_u64 address;
	__aligned_u64 map_size;
	__u32 nr_sites;
	__u32 reserved;
};

/**
 * struct xtrace_share_rings - give the process rings that its children inherit
 * @size: of this struct
 * @flags: none yet
 * @fd: a memfd named "xtrace-shared", in which the tracer has laid out the rings,
 *	the seats, the site table and a struct xtrace_roster
 * @process_id: the process's id in its own pid namespace
 * @protocol: as in struct xtrace_map_rings, like the next three
 * @nr_rings: how many
 * @ring_size: bytes of records in each
 * @nr_sites: how many sled numbers the site table covers
 * @seed: as the rings hold it
 * @address: out: where they are in the process. In: 0, or a vacant mapping of the
 *	same size to replace
 *
 * It takes the place of MAP_RINGS (EEXIST), and any number of attachments may give
 * the same file. The tracer reads that file; read(), mmap() and the counters of
 * STATUS know nothing of it. A process that has inherited the mapping keeps it,
 * and goes on recording while its objects are added again. So does one that has
 * inherited other rings of the same shape and seed, which ARM takes away.
 * EBADF for any other file, EOPNOTSUPP on ARM32, ENOSPC as for MAP_RINGS.
 */
struct xtrace_share_rings {
	__u32 size;
	__u32 flags;
	__s32 fd;
	__u32 process_id;
	__u32 protocol;
	__u32 nr_rings;
	__u32 ring_size;
	__u32 nr_sites;
	__aligned_u64 seed;
	__aligned_u64 address;
};

/* Below 16, these are the kinds in a compiler's xray_instr_map. */
enum xtrace_sled_kind {
	XTRACE_SLED_ENTRY = 0,
	XTRACE_SLED_EXIT = 1,
	XTRACE_SLED_TAIL = 2,
	XTRACE_SLED_ENTRY_LOG_ARG = 3,
	XTRACE_SLED_CUSTOM_EVENT = 4,
	XTRACE_SLED_TYPED_EVENT = 5,
	/* The first of the NOPs of -fpatchable-function-entry=8,6. */
	XTRACE_SLED_PAD = 16,
	/* The same, with endbr64 after the sixth. */
	XTRACE_SLED_PAD_ENDBR = 17,
};

struct xtrace_sled {
	__aligned_u64 address;
	__u32 kind;
	__u32 reserved;
};

/* Only work out @arena_size. Needs no binding. */
#define XTRACE_OBJECT_QUERY 0x1U
/* @arena holds what an earlier attachment made of the same request. */
#define XTRACE_OBJECT_REUSE 0x2U

/**
 * struct xtrace_add_object - register one mapped file's sleds
 * @size: of this struct
 * @flags: XTRACE_OBJECT_*
 * @sleds: points to struct xtrace_sled, in rising order and not overlapping
 * @nr_sleds: how many
 * @first_number: records name the sled at index N as @first_number + N. A
 *	number must not be used for two sleds in the life of the address space
 * @inode: of the file, as /proc/PID/maps shows it
 * @cookie: any value that tells this file from others, for XTRACE_OBJECT_REUSE
 * @protocol: an enum xtrace_protocol, the same as the rings'
 * @rseq_offset: from the thread pointer to the thread's registered struct rseq,
 *	whose signature must be glibc's. 0 with XTRACE_PROTOCOL_ATOMIC
 * @tid_offset: from the thread pointer to the thread's 32-bit id
 * @object: out: names the object in other commands
 * @arena: a free, page-aligned address within jump range of every sled. The
 *	trampolines and stubs go there, and stay for the address space's life
 * @arena_size: out: how many bytes that takes
 *
 * ENXIO unless every sled is in a private, executable mapping of that file.
 * ERANGE if the arena is too far, EEXIST if its place is taken, ESTALE if what
 * is to be reused is something else; EDQUOT and ENOSPC as for the rings. No text
 * changes yet.
 */
struct xtrace_add_object {
	__u32 size;
	__u32 flags;
	__aligned_u64 sleds;
	__u32 nr_sleds;
	__u32 first_number;
	__aligned_u64 inode;
	__aligned_u64 cookie;
	__u32 protocol;
	__s32 rseq_offset;
	__s32 tid_offset;
	__u32 object;
	__aligned_u64 arena;
	__aligned_u64 arena_size;
};

enum xtrace_detour_kind {
	/* A live instruction whose stub records the function's entry. */
	XTRACE_DETOUR_ENTRY = 0,
	/* Any other live instruction. These open before entries, and close after. */
	XTRACE_DETOUR_EXIT = 1,
	/*
	 * A jump to a stub, in padding, for a short jump to land on. A thread may
	 * be asleep on it, so it stays. It replaces another arena's if the four
	 * bytes before both stubs are the same. Only x86-64 has these.
	 */
	XTRACE_DETOUR_ISLAND = 2,
	/* Bytes that a stub copies or relies on. Compared before opening. */
	XTRACE_DETOUR_CHECK = 3,
};

/* Entries in one object's table. */
#define XTRACE_MAX_DETOURS 0x400000U
/* No detour but a check crosses a multiple of this. */
#define XTRACE_DETOUR_BOUNDARY 4096U

/**
 * struct xtrace_detour - a few bytes of a function's text
 * @address: where they are
 * @group: a group is switched as a whole
 * @kind: an enum xtrace_detour_kind
 * @size: how many bytes: 2 to 8 on x86-64, and 4 on AArch64. They start an
 *	instruction, and no other starts among them that could ever run. A check
 *	has 1 to 16
 * @reserved: zero
 * @original: the file's bytes
 * @patched: what takes their place
 * @expected: a check's bytes
 */
struct xtrace_detour {
	__aligned_u64 address;
	__u32 group;
	__u8 kind;
	__u8 size;
	__u16 reserved;
	union {
		struct {
			__u8 original[8];
			__u8 patched[8];
		};
		__u8 expected[16];
	};
};

/**
 * struct xtrace_add_detours - register detours for one mapped file
 * @size: of this struct
 * @flags: XTRACE_OBJECT_*
 * @detours: points to struct xtrace_detour, in rising order and not overlapping
 * @stubs: points to the code that they lead to. With XTRACE_OBJECT_REUSE it may
 *	be 0, for an object that is only to be restored
 * @nr_detours: how many
 * @nr_groups: each detour's group is below this, which is @nr_detours at most
 * @stubs_size: in bytes
 * @first_number: the lowest number that the stubs put into records
 * @nr_numbers: how many they use. They count as sled numbers
 * @protocol: as in struct xtrace_add_object, like all that follow
 * @rseq_offset: from the thread pointer to the thread's struct rseq
 * @tid_offset: from the thread pointer to the thread's 32-bit id
 * @inode: of the file
 * @cookie: any value that tells this plan from others
 * @arena: a free, page-aligned address within jump range of every detour
 * @arena_size: out: how many bytes it takes
 * @object: out: names the object in PATCH, which then takes a mode for each
 *	group, and in REMOVE_OBJECT
 * @reserved: zero
 *
 * It fails as ADD_OBJECT does, and with EOPNOTSUPP on ARM32. No text changes yet.
 */
struct xtrace_add_detours {
	__u32 size;
	__u32 flags;
	__aligned_u64 detours;
	__aligned_u64 stubs;
	__u32 nr_detours;
	__u32 nr_groups;
	__u32 stubs_size;
	__u32 first_number;
	__u32 nr_numbers;
	__u32 protocol;
	__s32 rseq_offset;
	__s32 tid_offset;
	__aligned_u64 inode;
	__aligned_u64 cookie;
	__aligned_u64 arena;
	__aligned_u64 arena_size;
	__u32 object;
	__u32 reserved;
};

/* Restore an object's text, if it is still mapped, and forget it (ENOENT). */
struct xtrace_remove_object {
	__u32 size;
	__u32 flags;
	__u32 object;
	__u32 reserved;
};

enum xtrace_mode {
	XTRACE_MODE_KEEP = 0,
	XTRACE_MODE_OFF = 1,
	XTRACE_MODE_ON = 2,
	/* An entry also records its first argument. */
	XTRACE_MODE_FIRST_ARG = 3,
	/* An entry also records its arguments, and an exit its result. */
	XTRACE_MODE_VALUES = 4,
	/* The same, with XTRACE_RECORD_PROBED. Not on ARM32. */
	XTRACE_MODE_PROBED = 5,
};

enum xtrace_result {
	XTRACE_RESULT_OK = 0,
	/* The bytes are not a sled as we know it, and were left whole. */
	XTRACE_RESULT_FOREIGN = 1,
	/* The file is no longer mapped there. */
	XTRACE_RESULT_GONE = 2,
};

/**
 * struct xtrace_patch - switch any set of an object's sleds
 * @size: of this struct
 * @flags: none yet
 * @object: from ADD_OBJECT
 * @first: the index of the first sled that @modes speaks of
 * @count: the number of bytes at @modes and at @results
 * @nr_failed: out: how many results are not XTRACE_RESULT_OK
 * @modes: points to an enum xtrace_mode for each sled, one byte each
 * @results: 0, or where to store an enum xtrace_result for each sled
 *
 * On return every thread runs the new code. A sled that changes from one live
 * mode to another misses no event.
 */
struct xtrace_patch {
	__u32 size;
	__u32 flags;
	__u32 object;
	__u32 first;
	__u32 count;
	__u32 nr_failed;
	__aligned_u64 modes;
	__aligned_u64 results;
};

/*
 * ARM starts recording in all objects added so far, and may be repeated after
 * adding more; it needs the rings (ENOBUFS), still in their place (ESTALE), their
 * protocol (EPROTO) and the counter (EOPNOTSUPP). DETACH stops recording,
 * restores the text and takes the rings out of the process. The tracer can still
 * read them.
 */
struct xtrace_command {
	__u32 size;
	__u32 flags;
};

#define XTRACE_STATE_ARMED    0x1U
#define XTRACE_STATE_DETACHED 0x2U
/* The process exited or called exec. */
#define XTRACE_STATE_GONE 0x4U
/* A thread has turned the cycle counter off, which stopped recording for good. */
#define XTRACE_STATE_NO_COUNTER 0x8U
/* A live sled could not be restored, since something else had written to it. */
#define XTRACE_STATE_OVERWRITTEN 0x10U
/* The process has unmapped or moved its rings, which stopped recording for good. */
#define XTRACE_STATE_NO_RINGS 0x20U

/**
 * struct xtrace_status - an attachment's counters; all but two fields are out
 * @size: of this struct
 * @flags: none yet
 * @state: XTRACE_STATE_*
 * @nr_objects: registered now
 * @nr_patched: sleds that are live
 * @thread_id: one of the process's threads, in its own pid namespace, or 0
 * @thread_pointer: that thread's, to check a guess at the tid offset against
 * @bytes: of records written, as far as the rings' heads tell
 * @lost: events that found their ring full
 * @strays: events that could reach no ring, and that no ring counts
 * @memory: bytes charged to the binding user's quota
 */
struct xtrace_status {
	__u32 size;
	__u32 flags;
	__u32 state;
	__u32 nr_objects;
	__u32 nr_patched;
	__u32 thread_id;
	__aligned_u64 thread_pointer;
	__aligned_u64 bytes;
	__aligned_u64 lost;
	__aligned_u64 strays;
	__aligned_u64 memory;
};

/* The size in a command's number is ignored, so that structs can grow. */
#define XTRACE_IOC_TYPE 0xBC

#define XTRACE_IOC_BIND	     _IOWR(XTRACE_IOC_TYPE, 1, struct xtrace_bind)
#define XTRACE_IOC_MAP_RINGS _IOWR(XTRACE_IOC_TYPE, 2, struct xtrace_map_rings)
#define XTRACE_IOC_ADD_OBJECT \
	_IOWR(XTRACE_IOC_TYPE, 3, struct xtrace_add_object)
#define XTRACE_IOC_REMOVE_OBJECT \
	_IOW(XTRACE_IOC_TYPE, 4, struct xtrace_remove_object)
#define XTRACE_IOC_PATCH  _IOWR(XTRACE_IOC_TYPE, 5, struct xtrace_patch)
#define XTRACE_IOC_ARM	  _IOW(XTRACE_IOC_TYPE, 6, struct xtrace_command)
#define XTRACE_IOC_STATUS _IOWR(XTRACE_IOC_TYPE, 7, struct xtrace_status)
#define XTRACE_IOC_DETACH _IOW(XTRACE_IOC_TYPE, 8, struct xtrace_command)
#define XTRACE_IOC_ADD_DETOURS \
	_IOWR(XTRACE_IOC_TYPE, 9, struct xtrace_add_detours)
#define XTRACE_IOC_SHARE_RINGS \
	_IOWR(XTRACE_IOC_TYPE, 10, struct xtrace_share_rings)

#endif /* _UAPI_XTRACE_H */
