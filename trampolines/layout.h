/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The structs' offsets and the uapi's numbers, for assembly. See arena.c. */
#ifndef XTRACE_LAYOUT_H
#define XTRACE_LAYOUT_H

#define ARENA_HEADER_SIZE 64
/* On ARM, constants follow the header, and only instructions come after them. */
#define ARENA_DATA_SIZE 192
#define HEADER_PROTOCOL	  32
#define HEADER_RSEQ_OFFSET 36
#define HEADER_TID_OFFSET 40
#define PROTOCOL_RSEQ	  1

#define RSEQ_CPU_ID 4
#define RSEQ_CS	    8

#define CONTROL_NR_RINGS 0
#define CONTROL_MASK	 4
#define CONTROL_RINGS	 8
#define CONTROL_STRIDE	 16
#define CONTROL_SEED	 24
#define CONTROL_SITES	 40
#define CONTROL_NR_SITES 48
#define CONTROL_ROSTER	 56
#define CONTROL_HOME	 64
#define CONTROL_STRAYS	 128
#define CONTROL_TICKETS	 136

#define ARENA_TEMPLATE (XTRACE_CODE_SIZE - 88)
#define TEMPLATE_SIZE  72

#define ROSTER_SEED   0
#define ROSTER_POSTED 8
#define ROSTER_INBOX  128
#define INBOX_SLOTS   8192
#define ROSTER_KNOWN  (ROSTER_INBOX + 8 * INBOX_SLOTS)

#define RING_HEAD	128
#define RING_LIMIT	132
#define RING_LOST	136
#define RING_LOST_SINCE 144
#define RING_LOST_UNTIL 152
#define RING_HANDED	160
#define RING_SHED	168
#define RING_LEFT_OUT	176
#define RING_TAIL	256
#define RING_RESERVE	260
#define RING_LOST_SEEN	264
#define RING_DATA	4096

#define RECORD_INFO	   0
#define RECORD_STACK	   4
#define RECORD_COUNTER	   8
#define RECORD_THREAD	   12
#define RECORD_NUMBER	   16
#define RECORD_LENGTH	   20
#define RECORD_VALUES	   24
#define RECORD_TID_BITS	   22
#define STACK_FACTOR	   0x9e3779b9
#define RECORD_MAX_PAYLOAD 2048
#define RECORD_NUMBER_MASK 0xffffff

#define SITE_COUNTED_BIT  0
#define SITE_SHED_BIT	  1
#define SITE_MAY_SHED_BIT 2
#define SITE_COUNTED	  0x1
#define SITE_SHED	  0x2
#define SITE_MAY_SHED	  0x4
#define SITE_CREDIT	  8
#define SITE_TIME_SHIFT	  10
#define NR_SEATS	  4096

/* In a record's info word. */
#define INFO_PROBED_BIT	   27
#define INFO_COUNTED_BIT   28
#define INFO_UNSTAMPED_BIT 29
/* A ring has a stamp at least once in this many bytes. */
#define STAMP_DISTANCE 4096

#define TYPE_ENTER_VALUES    0x81
#define TYPE_ENTER_FIRST_ARG 0x84
#define TYPE_PROBED	     (1 << (INFO_PROBED_BIT - 24))

/* A debugger that single-steps a writer aborts it every time. */
#define WRITE_ATTEMPTS 32
/* Where CPUs share a ring, a writer also loses attempts to the others. */
#define SHARED_ATTEMPTS 256
/* 2^32 over the golden ratio, which spreads consecutive thread ids evenly. */
#define THREAD_HASH 0x9e3779b9

#define PREFETCH_DISTANCE 1024

#endif
