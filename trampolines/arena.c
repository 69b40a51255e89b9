// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trampolines/layout.h"
#include "trampolines/sled.h"

#define SAME(number, expression) \
	static_assert((number) == (expression), #number " is out of date")

SAME(HEADER_PROTOCOL, offsetof(struct xtrace_arena_header, protocol));
SAME(HEADER_RSEQ_OFFSET, offsetof(struct xtrace_arena_header, rseq_offset));
SAME(HEADER_TID_OFFSET, offsetof(struct xtrace_arena_header, tid_offset));
SAME(PROTOCOL_RSEQ, XTRACE_PROTOCOL_RSEQ);
SAME(CONTROL_NR_RINGS, offsetof(struct xtrace_control, nr_rings));
SAME(CONTROL_MASK, offsetof(struct xtrace_control, mask));
SAME(CONTROL_RINGS, offsetof(struct xtrace_control, rings));
SAME(CONTROL_STRIDE, offsetof(struct xtrace_control, stride));
SAME(CONTROL_SEED, offsetof(struct xtrace_control, seed));
SAME(CONTROL_SITES, offsetof(struct xtrace_control, sites));
SAME(CONTROL_NR_SITES, offsetof(struct xtrace_control, nr_sites));
SAME(CONTROL_ROSTER, offsetof(struct xtrace_control, roster));
SAME(CONTROL_HOME, offsetof(struct xtrace_control, home));
SAME(CONTROL_STRAYS, offsetof(struct xtrace_control, strays));
SAME(CONTROL_TICKETS, offsetof(struct xtrace_control, tickets));
SAME(ARENA_TEMPLATE, XTRACE_ARENA_TEMPLATE);
SAME(TEMPLATE_SIZE, XTRACE_TEMPLATE_SIZE);
SAME(ROSTER_SEED, offsetof(struct xtrace_roster, seed));
SAME(ROSTER_POSTED, offsetof(struct xtrace_roster, nr_posted));
SAME(ROSTER_INBOX, offsetof(struct xtrace_roster, inbox));
SAME(ROSTER_KNOWN, offsetof(struct xtrace_roster, known));
SAME(RING_HEAD, offsetof(struct xtrace_ring, head));
SAME(RING_LIMIT, offsetof(struct xtrace_ring, limit));
SAME(RING_LOST, offsetof(struct xtrace_ring, lost));
SAME(RING_LOST_SINCE, offsetof(struct xtrace_ring, lost_since));
SAME(RING_LOST_UNTIL, offsetof(struct xtrace_ring, lost_until));
SAME(RING_HANDED, offsetof(struct xtrace_ring, handed_over));
SAME(RING_SHED, offsetof(struct xtrace_ring, shed));
SAME(RING_LEFT_OUT, offsetof(struct xtrace_ring, left_out));
SAME(RING_TAIL, offsetof(struct xtrace_ring, tail));
SAME(RING_RESERVE, offsetof(struct xtrace_ring, reserve));
SAME(RING_LOST_SEEN, offsetof(struct xtrace_ring, lost_seen));
SAME(RING_DATA, XTRACE_RING_DATA);
SAME(RECORD_INFO, offsetof(struct xtrace_record, info));
SAME(RECORD_STACK, offsetof(struct xtrace_record, stack));
SAME(RECORD_COUNTER, offsetof(struct xtrace_record, counter));
SAME(RECORD_THREAD, offsetof(struct xtrace_record, thread));
SAME(RECORD_NUMBER, offsetof(struct xtrace_long_record, number));
SAME(RECORD_LENGTH, offsetof(struct xtrace_long_record, length));
SAME(RECORD_VALUES, offsetof(struct xtrace_long_record, values));
SAME(RECORD_TID_BITS, XTRACE_TID_BITS);
SAME(STACK_FACTOR, XTRACE_STACK_FACTOR);
SAME(RECORD_MAX_PAYLOAD, XTRACE_MAX_PAYLOAD);
SAME(RECORD_NUMBER_MASK, XTRACE_MAX_SLEDS - 1);
SAME(1 << SITE_COUNTED_BIT, XTRACE_SITE_COUNTED);
SAME(1 << SITE_SHED_BIT, XTRACE_SITE_SHED);
SAME(1 << SITE_MAY_SHED_BIT, XTRACE_SITE_MAY_SHED);
SAME(SITE_COUNTED, XTRACE_SITE_COUNTED);
SAME(SITE_SHED, XTRACE_SITE_SHED);
SAME(SITE_MAY_SHED, XTRACE_SITE_MAY_SHED);
SAME(SITE_CREDIT, 1 << XTRACE_SITE_FLAG_BITS);
SAME(SITE_TIME_SHIFT, XTRACE_SITE_TIME_SHIFT);
SAME(NR_SEATS, XTRACE_NR_SEATS);
SAME(1 << INFO_COUNTED_BIT, XTRACE_RECORD_COUNTED << 24);
SAME(1 << INFO_UNSTAMPED_BIT, XTRACE_RECORD_UNSTAMPED << 24);
SAME(TYPE_ENTER_VALUES, XTRACE_RECORD_ENTER_VALUES);
SAME(TYPE_ENTER_FIRST_ARG, XTRACE_RECORD_ENTER_FIRST_ARG);
SAME(1 << INFO_PROBED_BIT, XTRACE_RECORD_PROBED << 24);

/* Every libc keeps its thread block far closer to the thread pointer. */
#define MAX_THREAD_OFFSET 0x40000000
#define MAX_ROWS	  (XTRACE_JUMP_RANGE / XTRACE_STUB_ROW / 2)

static __u64 mix(__u64 digest, __u64 value)
{
	digest = (digest ^ value) * 0x9e3779b97f4a7c15ULL;
	return digest ^ digest >> 29;
}

static __u64 digest_of(const struct xtrace_arena *arena, __u64 cookie)
{
	const __u8 *code = xtrace_code_for(arena);
	__u64 digest = mix(XTRACE_ARENA_MAGIC, cookie);

	for (__u32 i = 0; i < XTRACE_CODE_SIZE; i++)
		digest = mix(digest, code[i]);
	for (__u32 i = 0; i < arena->header.nr_sleds; i++) {
		digest = mix(digest, arena->sites[i].address);
		digest = mix(digest, arena->sites[i].kind);
	}
	return digest;
}

static bool thread_offset_valid(__s32 offset)
{
	return offset > -MAX_THREAD_OFFSET && offset < MAX_THREAD_OFFSET &&
	       !(offset & 3);
}

static int check_header(const struct xtrace_arena_header *header)
{
	if (!header->nr_sleds)
		return -EINVAL;
	if ((__u64)header->first_number + header->nr_sleds > XTRACE_MAX_SLEDS)
		return -E2BIG;
	if (!thread_offset_valid(header->tid_offset) ||
	    !thread_offset_valid(header->rseq_offset))
		return -EINVAL;
	if (header->protocol == XTRACE_PROTOCOL_ATOMIC)
		return header->rseq_offset ? -EINVAL : 0;
	return header->protocol == XTRACE_PROTOCOL_RSEQ ? 0 : -EINVAL;
}

/*
 * A sled may dictate its stub's column, so drop the stub like a brick onto what
 * those columns already hold. Neighbouring sleds get neighbouring stubs. A stub
 * that runs off the end of its row continues in the next.
 */
static __u32 drop_stub(__u32 *heights, __u32 column, __u32 size)
{
	__u32 row = 0;

	for (__u32 i = column; i < column + size; i++) {
		__u32 height = heights[i % XTRACE_STUB_ROW];

		if (height > row + i / XTRACE_STUB_ROW)
			row = height - i / XTRACE_STUB_ROW;
	}
	for (__u32 i = column; i < column + size; i++)
		heights[i % XTRACE_STUB_ROW] = row + i / XTRACE_STUB_ROW + 1;
	return row;
}

static void seal(struct xtrace_arena_header *header, __u64 digest, __u64 size)
{
	header->magic = XTRACE_ARENA_MAGIC;
	header->digest = digest;
	header->size = (size + XTRACE_ARENA_PAGE - 1) &
		       ~(XTRACE_ARENA_PAGE - 1ULL);
}

int xtrace_arena_plan(struct xtrace_arena *arena, __u64 cookie)
{
	struct xtrace_arena_header *header = &arena->header;
	__u32 heights[XTRACE_STUB_ROW] = {};
	__u64 free_from = 0, size = 0;
	int err = check_header(header);

	if (err)
		return err;

	for (__u32 i = 0; i < header->nr_sleds; i++) {
		struct xtrace_site *site = &arena->sites[i];
		const struct xtrace_sled_shape *shape;
		__u32 row, column;

		shape = xtrace_sled_shape(site->kind);
		if (!shape || site->address < free_from ||
		    !xtrace_is_user_address(site->address, XTRACE_CODE_UNIT))
			return -EINVAL;
		free_from = site->address + shape->size;

		column = xtrace_stub_column(site);
		row = drop_stub(heights, column, shape->stub_size);
		if (row > MAX_ROWS)
			return -E2BIG;
		*site = (struct xtrace_site){
			.address = site->address,
			.kind = site->kind,
			.stub = XTRACE_ARENA_STUBS + column +
				(__u64)row * XTRACE_STUB_ROW,
		};
		if (site->stub + shape->stub_size > size)
			size = site->stub + shape->stub_size;
	}

	arena->low = arena->sites[0].address;
	arena->high = arena->sites[header->nr_sleds - 1].address;
	header->nr_detours = 0;
	header->inode = 0;
	seal(header, digest_of(arena, cookie), size);
	return 0;
}

int xtrace_arena_plan_detours(struct xtrace_arena *arena, __u64 cookie)
{
	struct xtrace_arena_header *header = &arena->header;
	int err = XTRACE_HAS_DETOURS ? check_header(header) : -EOPNOTSUPP;
	__u64 size;

	if (err)
		return err;
	if (!header->nr_detours || !arena->stubs_size ||
	    arena->stubs_size % XTRACE_CODE_UNIT)
		return -EINVAL;

	size = XTRACE_ARENA_STUBS + arena->stubs_size +
	       (__u64)header->nr_detours * sizeof(*arena->detours);
	if (header->nr_detours > XTRACE_MAX_DETOURS ||
	    size > XTRACE_JUMP_RANGE / 2)
		return -E2BIG;
	seal(header, cookie, size);
	return 0;
}

struct xtrace_span xtrace_arena_span(const struct xtrace_arena *arena,
				     __u32 index)
{
	__u64 start, size;

	if (xtrace_arena_has_detours(arena)) {
		start = arena->detours[index].address;
		size = arena->detours[index].size;
	} else {
		start = arena->sites[index].address;
		size = xtrace_sled_shape(arena->sites[index].kind)->size;
	}
	return (struct xtrace_span){ start, start + size };
}

bool xtrace_arena_reaches(const struct xtrace_arena *arena, __u64 address)
{
	__u64 low = arena->low, high = arena->high;

	if (!address || !xtrace_is_user_address(address, XTRACE_ARENA_PAGE))
		return false;
	if (address < low)
		low = address;
	if (address + arena->header.size > high)
		high = address + arena->header.size;
	return high - low <= XTRACE_JUMP_RANGE;
}

void xtrace_arena_render(const struct xtrace_arena *arena, void *code)
{
	static_assert(sizeof(arena->header) <= ARENA_HEADER_SIZE,
		      "the header would cover code");

	memcpy(code, xtrace_code_for(arena), XTRACE_CODE_SIZE);
	memcpy(code, &arena->header, sizeof(arena->header));
	xtrace_code_relocate(arena, code);
}

bool xtrace_arena_code_matches(const __u8 *found, const __u8 *rendered)
{
	const size_t rest = XTRACE_ARENA_PROBE + XTRACE_CODE_UNIT;

	return !memcmp(found, rendered, XTRACE_ARENA_TEMPLATE) &&
	       !memcmp(found + rest, rendered + rest, XTRACE_CODE_SIZE - rest);
}
