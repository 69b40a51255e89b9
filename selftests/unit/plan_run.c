// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/lib/check.h"
#include "selftests/unit/plan_run.h"
#include "trampolines/detour.h"

#define FIRST_NUMBER 1000
#define RING_SIZE    (1 << 20)
#define PLACE_STEP   ((u64)1 << 20)

struct rig {
	const struct planned *planned;
	struct plan_set set;
	struct xtrace_arena arena;
	struct xtrace_rings rings;
	void *memory;
};

struct outcome {
	long result;
	long counter;
};

static __thread int tid = 1;

static void *pointer_to(u64 address)
{
	return (void *)(uintptr_t)address;
}

static void map_arena(struct xtrace_arena *arena)
{
	arena->address = round_down(arena->low, PLACE_STEP);
	do {
		void *at;

		arena->address -= PLACE_STEP;
		at = mmap(pointer_to(arena->address), arena->header.size,
			  PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (at == pointer_to(arena->address))
			return;
		munmap(at, arena->header.size);
	} while (xtrace_arena_reaches(arena, arena->address));
	fail_test("there is no room for an arena");
}

/* Stay on one CPU, so that one ring takes all events in their order. */
static void open_rings(struct rig *rig)
{
	int cpu = sched_getcpu();
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		fail_test("cannot stay on CPU %d: %m", cpu);

	rig->rings = (struct xtrace_rings){
		.protocol = XTRACE_PROTOCOL_ATOMIC,
		.nr_rings = cpu + 1,
		.ring_size = RING_SIZE,
		.seed = 0x5eed,
	};
	rig->memory = aligned_alloc(
		4096, (xtrace_rings_size(&rig->rings) + 4095) & ~4095ULL);
	memset(rig->memory, 0, xtrace_rings_size(&rig->rings));
	rig->rings.address = (uintptr_t)rig->memory;
	for (u32 i = 0; i < rig->rings.nr_rings; i++)
		xtrace_ring_init(&rig->rings, rig->memory, i);
	xtrace_control_init(
		pointer_to(rig->arena.address + XTRACE_ARENA_CONTROL),
		&rig->rings);
}

static void write_detour(const struct xtrace_detour *detour)
{
	u64 page = round_down(detour->address, (u64)getpagesize());
	char *code = pointer_to(detour->address);

	if (memcmp(code, detour->expected, detour->size))
		fail_test("the plan has the wrong bytes for %p", code);
	if (detour->kind == XTRACE_DETOUR_CHECK)
		return;
	if (mprotect(pointer_to(page), 1, PROT_READ | PROT_WRITE | PROT_EXEC))
		fail_test("cannot write to %p: %m", code);
	memcpy(code, detour->patched, detour->size);
	__builtin___clear_cache(code, code + detour->size);
}

static void patch(struct rig *rig)
{
	struct xtrace_arena *arena = &rig->arena;
	char *code;

	arena->header = (struct xtrace_arena_header){
		.first_number = FIRST_NUMBER,
		.protocol = XTRACE_PROTOCOL_ATOMIC,
		.tid_offset = (char *)&tid - (char *)__builtin_thread_pointer(),
	};
	if (plans_measure(&rig->set, arena) ||
	    xtrace_arena_plan_detours(arena, 0))
		fail_test("cannot size the arena");
	map_arena(arena);
	if (plans_emit(&rig->set, arena) || !xtrace_detours_valid(arena))
		fail_test("cannot emit a valid arena");

	code = pointer_to(arena->address);
	xtrace_arena_render(arena, code);
	memcpy(code + XTRACE_ARENA_STUBS, arena->stubs, arena->stubs_size);
	__builtin___clear_cache(code, code + arena->header.size);
	open_rings(rig);
	for (u32 i = 0; i < arena->header.nr_detours; i++)
		write_detour(&arena->detours[i]);
}

static struct outcome call(const struct rig *rig, u64 address, long input)
{
	long (*function)(long, long *) = pointer_to(address + rig->set.bias);
	struct outcome outcome = { .counter = 1 };

	outcome.result = function(input, &outcome.counter);
	return outcome;
}

/* The site that has @number, if it is of the function at @address. */
static const struct plan_site *own_site(const struct rig *rig, u32 number,
					u64 address)
{
	number -= FIRST_NUMBER;
	for (size_t i = 0; i < rig->set.count; i++) {
		const struct plan *plan = rig->set.plans[i];

		if (number < plan->nr_sites)
			return plan->sites[0].address == address ?
				       &plan->sites[number] :
				       NULL;
		number -= plan->nr_sites;
	}
	fail_test("a record's number is of no site");
}

static u32 type_of(const struct plan_site *site, enum xtrace_mode mode)
{
	bool values = mode == XTRACE_MODE_VALUES;

	if (site->kind == PLAN_ENTRY)
		return values ? XTRACE_RECORD_ENTER_VALUES :
				XTRACE_RECORD_ENTER;
	if (site->kind == PLAN_RETURN)
		return values ? XTRACE_RECORD_EXIT_VALUES : XTRACE_RECORD_EXIT;
	return site->kind == PLAN_TAIL ? XTRACE_RECORD_TAIL :
					 XTRACE_RECORD_TAIL_TO;
}

/* What the function at @address has recorded since the last time. */
static size_t take_records(const struct rig *rig, u64 address,
			   const struct xtrace_long_record *records[2])
{
	const struct planner *planner = rig->planned->planner;
	size_t count = 0;

	for (u32 i = 0; i < rig->rings.nr_rings; i++) {
		struct xtrace_ring *ring =
			xtrace_ring_at(&rig->rings, rig->memory, i);

		while (ring->tail != ring->head) {
			const struct xtrace_long_record *record =
				(void *)((u8 *)ring + XTRACE_RING_DATA +
					 ring->tail);
			u32 type = xtrace_record_type(record->head.info);
			const struct plan_site *site = own_site(
				rig,
				type & XTRACE_RECORD_LONG ?
					record->number :
					xtrace_record_number(record->head.info),
				address);

			ring->tail += xtrace_record_span(record->head.info);
			if (site && type != type_of(site, rig->set.mode))
				fail_test("%#" PRIx64 " records type %#x",
					  address, type);
			if (!site ||
			    (site->kind == PLAN_TAIL_TO &&
			     planner_function_at(planner,
						 record->values[0] -
							 rig->set.bias) ==
				     planner_function_at(planner, address)))
				continue;
			if (count < 2)
				records[count] = record;
			count++;
		}
	}
	return count;
}

static bool has_type(const struct xtrace_long_record *record, u32 type)
{
	return xtrace_record_type(record->head.info) == type;
}

static bool is_entry(const struct xtrace_long_record *record)
{
	return has_type(record, XTRACE_RECORD_ENTER) ||
	       has_type(record, XTRACE_RECORD_ENTER_VALUES);
}

/* Returns what is wrong with a call, or NULL. */
static const char *check_call(const struct rig *rig, u64 address, long input,
			      const struct outcome *wanted)
{
	struct outcome outcome = call(rig, address, input);
	const struct xtrace_long_record *records[2];

	if (memcmp(&outcome, wanted, sizeof(outcome)))
		return "does something else when patched";
	if (take_records(rig, address, records) != 2 || !is_entry(records[0]) ||
	    is_entry(records[1]))
		return "does not record one entry and one exit";
	if (records[0]->head.stack != records[1]->head.stack)
		return "exits at another stack pointer";
	if (has_type(records[0], XTRACE_RECORD_ENTER_VALUES) &&
	    records[0]->values[0] != (u64)input)
		return "records the wrong argument";
	if (has_type(records[1], XTRACE_RECORD_EXIT_VALUES) &&
	    records[1]->values[0] != (u64)outcome.result)
		return "records the wrong result";
	return NULL;
}

void run_planned(const struct planned *planned, const char *path,
		 enum xtrace_mode mode, const u64 *addresses, size_t count)
{
	struct outcome *outcomes =
		xcalloc(count * NR_INPUTS, sizeof(*outcomes));
	struct rig rig = { .planned = planned };
	void *library = dlopen(path, RTLD_NOW);
	struct link_map *map;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
		fail_test("%s", dlerror());
	rig.set = (struct plan_set){ planned->covered.items,
				     planned->covered.count, map->l_addr,
				     .mode = mode };
	for (size_t i = 0; i < count * NR_INPUTS; i++)
		outcomes[i] = call(&rig, addresses[i / NR_INPUTS],
				   (long)(i % NR_INPUTS));

	patch(&rig);
	for (size_t i = 0; i < count * NR_INPUTS; i++) {
		const char *fault = check_call(&rig, addresses[i / NR_INPUTS],
					       (long)(i % NR_INPUTS),
					       &outcomes[i]);

		if (fault)
			fail_test("%s: the function at %#" PRIx64
				  " %s, given %zu",
				  path, addresses[i / NR_INPUTS], fault,
				  i % NR_INPUTS);
	}
	dlclose(library);
	free(rig.arena.stubs);
	free(rig.arena.detours);
	free(rig.memory);
	free(outcomes);
}
