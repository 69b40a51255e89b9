// SPDX-License-Identifier: GPL-2.0-only
/*
 * The plans of the distribution's own files, judged by a second decoder. This
 * knows nothing but llvm-objdump's text, and restates the rules in terms of that.
 */
#include <ctype.h>
#include <regex.h>

#include "ctl/binary/plan/stub.h"
#include "selftests/lib/harness.h"
#include "selftests/lib/plans.h"

/* Each is an extended regular expression, for a mnemonic, a tab and operands. */
struct syntax {
	const char *filler;
	const char *call;
	const char *ret;
	const char *jump;
	/* Nothing runs after it. */
	const char *stop;
	/* It must run in place, whatever its operands. */
	const char *rooted;
	/* It must stay for indirect calls to land on, but may have a copy too. */
	const char *landing;
	const char *memory;
	const char *safe_memory;
};

static const struct syntax x86_64 = {
	.filler = "^(nop|int3)",
	.call = "^(addr32\t+)?call",
	.ret = "^(rep\t+)?ret",
	.jump = "^(notrack\t+)?j",
	.stop = "^((rep|notrack|addr32)\t+)?(ret|jmp|call|ud2|hlt)",
	.rooted = "call|^(sys|int|ud2|hlt|i?div|lock|rep\t+[^r]|cpuid|f|cvt|"
		  "(add|sub|mul|u?comi)[sp][sd]\t|loop|jrcxz|xbegin)",
	.landing = "^endbr64",
	.memory =
		"^([^ln]|l[^e]|n[^o]|not).*(\\(|%[fg]s:|[\t ]0x[0-9a-f]+(,|$))",
	.safe_memory = "\\(%r(sp|bp|ip)\\)|%fs:-?0x[0-9a-f]+(,|$)|^j[a-z]+\t0x",
};

static const struct syntax aarch64 = {
	.filler = "^(nop|udf)",
	.call = "^blr?\t",
	.ret = "^ret",
	.jump = "^(b|br|b\\.[a-z]+|[ct]bn?z)\t",
	.stop = "^(ret|b\t|br\t)",
	.rooted =
		"^(blr?\t|svc|brk|udf|ld[a-z]*x[rp]|st[a-z]*x[rp]|aut|msr|dc\t)",
	.landing = "^(bti|paci[ab]sp)",
	.memory = ", \\[|^ld",
	.safe_memory = "\\[sp(, #-?0x[0-9a-f]+)?\\]",
};

struct line {
	u64 address;
	u64 end;
	const char *text;
	/* Of a direct jump; otherwise 0. */
	u64 target;
	bool is_jumped_to;
};

struct listing {
	const char *path;
	const struct syntax *syntax;
	VEC(struct line) lines;
};

static bool matches(const struct line *line, const char *pattern)
{
	static struct {
		const char *pattern;
		regex_t regex;
	} known[32], *item;

	for (item = known; item->pattern && item->pattern != pattern; item++)
		;
	if (!item->pattern &&
	    regcomp(&item->regex, pattern, REG_EXTENDED | REG_NOSUB))
		fail_test("bad pattern: %s", pattern);
	item->pattern = pattern;
	return !regexec(&item->regex, line->text, 0, NULL, 0);
}

static int compare_with_line(const void *key, const void *item)
{
	const struct line *line = item;
	u64 address = *(const u64 *)key;

	return address < line->address ? -1 : address >= line->end;
}

/* The instruction that holds @address, or NULL. */
static struct line *find_line(const struct listing *listing, u64 address)
{
	if (!listing->lines.count)
		return NULL;
	return bsearch(&address, listing->lines.items, listing->lines.count - 1,
		       sizeof(struct line), compare_with_line);
}

static void require(const struct listing *listing, const struct line *line,
		    bool holds, const char *fault)
{
	if (!holds)
		fail_test("%s: %s: %" PRIx64 " %s", listing->path, fault,
			  line->address, line->text);
}

static const struct line *line_at(const struct listing *listing, u64 address)
{
	const struct line *line = find_line(listing, address);

	if (!line || line->address != address)
		fail_test("%s: no instruction starts at %" PRIx64,
			  listing->path, address);
	return line;
}

static void add_line(struct listing *listing, char *row)
{
	char *text, *target;
	struct line line = { .address = strtoull(row, &text, 16) };

	if (*text != ':' || row[0] != ' ')
		return;
	for (line.end = 0; *text && *text != '\t'; text++)
		line.end += !!isxdigit(*text);
	line.end = line.address + line.end / 2;
	text += strspn(text, "\t");
	/* Symbols, and comments of either architecture. */
	text[strcspn(text, listing->syntax == &x86_64 ? "<#" : "</")] = '\0';
	for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
		*--end = '\0';
	line.text = text;

	target = strrchr(text, 'x');
	if (target && target[-1] == '0' && !strchr(text, '*') &&
	    matches(&line, listing->syntax->jump))
		line.target = strtoull(target + 1, NULL, 16);
	vec_push(&listing->lines, line);
}

static void disassemble(struct listing *listing)
{
	/* It would disassemble a debug file instead, which has no code. */
	struct process *objdump =
		run_command("llvm-objdump-19", "-dz", "--no-debuginfod",
			    "--debug-file-directory=.", listing->path);

	if (objdump->status)
		process_fail(objdump, "cannot disassemble");
	for (char *rest = objdump->out, *row; (row = strsep(&rest, "\n"));)
		add_line(listing, row);
	vec_push(&listing->lines,
		 (struct line){ UINT64_MAX, UINT64_MAX, "", 0, false });

	vec_for_each(line, &listing->lines) {
		struct line *target = find_line(listing, line->target);

		if (target)
			target->is_jumped_to = true;
	}
}

static void check_movable(const struct listing *listing,
			  const struct line *line)
{
	const struct syntax *syntax = listing->syntax;

	require(listing, line, !matches(line, syntax->rooted), "this is moved");
	require(listing, line,
		!matches(line, syntax->memory) ||
			matches(line, syntax->safe_memory),
		"this is moved, and may fault");
}

/* Nothing may reach the padding that holds the @size bytes at @address. */
static void check_dead(const struct listing *listing, u64 address, u32 size)
{
	const struct line *line = find_line(listing, address + size - 1);

	for (;
	     line->address > address || matches(line, listing->syntax->filler);
	     line--)
		require(listing, line,
			matches(line, listing->syntax->filler) &&
				!line->is_jumped_to,
			"this is taken for dead padding");
	require(listing, line,
		line->end <= address && matches(line, listing->syntax->stop),
		"padding after this is taken for dead");
}

static void check_island(const struct listing *listing,
			 const struct xtrace_detour *island)
{
	const struct line *line = find_line(listing, island->address);

	/* The last five bytes of a long NOP need not be dead. */
	if (!matches(line, "^nop.*\\(%[a-z]+,%[a-z]+\\)") ||
	    island->address < line->address + 3 ||
	    island->address + island->size != line->end)
		check_dead(listing, island->address, island->size);
}

static void check_patch(const struct listing *listing,
			const struct xtrace_detour *patch,
			const struct link *link)
{
	const struct line *line = line_at(listing, patch->address);
	u64 end = patch->address + patch->size;

	require(listing, line, !matches(line, listing->syntax->landing),
		"a landing pad is patched");
	if (link->form == PATCH_CALL)
		require(listing, line,
			matches(line, listing->syntax->call) &&
				end == line->end,
			"this is retargeted");
	else
		check_movable(listing, line);
	if (end > line->end)
		check_dead(listing, line->end, end - line->end);
}

static void check_step(const struct listing *listing, const struct step *step)
{
	const struct line *line = line_at(listing, step->address);

	require(listing, line, line->address + step->length == line->end,
		"the decoders disagree on this length");
	if (step->kind != STEP_EVENT && step->kind != STEP_CALLEE)
		check_movable(listing, line);
}

static bool is_inside(const struct plan_function *function, u64 address)
{
	for (u32 i = 0; i < function->nr_parts; i++)
		if (address - function->parts[i].address <
		    function->parts[i].size)
			return true;
	return false;
}

static bool ends_part(const struct plan_function *function, u64 address)
{
	return is_inside(function, address - 1);
}

/* Returns whether @line is the exit @site, which it must be if it leaves. */
static bool check_exit(const struct listing *listing,
		       const struct plan_function *function,
		       const struct line *line, const struct plan_site *site)
{
	bool returns = matches(line, listing->syntax->ret);
	bool jumps_out = line->target && !is_inside(function, line->target);

	if (!site || site->address != line->address) {
		require(listing, line,
			!returns && (!jumps_out ||
				     ends_part(function, line->target)),
			"this exit has no site");
		return false;
	}
	require(listing, line,
		returns ? site->kind == PLAN_RETURN :
			  matches(line, listing->syntax->jump) &&
				  site->callee == line->target &&
				  (jumps_out || !line->target),
		"this has the wrong site");
	return true;
}

static void check_exits(const struct listing *listing,
			const struct plan_function *function,
			const struct plan *plan)
{
	u32 next = 1;

	for (u32 i = 0; i < function->nr_parts; i++) {
		const struct plan_range *part = &function->parts[i];

		for (const struct line *line = line_at(listing, part->address);
		     line->address < part->address + part->size; line++)
			next += check_exit(listing, function, line,
					   next < plan->nr_sites ?
						   &plan->sites[next] :
						   NULL);
	}
	require(listing, line_at(listing, function->address),
		next == plan->nr_sites, "this function has a site too many");
}

/* Returns how many in a hundred functions have a plan that was checked. */
static size_t check_file(const char *path, const struct syntax *syntax)
{
	struct listing listing = { .path = path, .syntax = syntax };
	struct planned *planned = planned_open(path);
	size_t checked = 0;

	if (!planned)
		fail_test("cannot open %s", path);
	disassemble(&listing);
	vec_for_each(covered, &planned->covered) {
		const struct plan *plan = *covered;
		const struct line *first =
			find_line(&listing, plan->sites[0].address);

		/* Data before a function puts the listing out of step. */
		if (!first || first->address != plan->sites[0].address)
			continue;
		checked++;
		for (u32 i = 0; i < plan->nr_detours; i++) {
			if (plan->detours[i].kind == XTRACE_DETOUR_ISLAND)
				check_island(&listing, &plan->detours[i]);
			else if (plan->detours[i].kind != XTRACE_DETOUR_CHECK)
				check_patch(&listing, &plan->detours[i],
					    &plan->stub->links[i]);
		}
		vec_for_each(step, &plan->stub->steps)
			check_step(&listing, step);
		check_exits(&listing,
			    &planned->functions[plan - planned->plans], plan);
	}
	return 100 * checked / planned->count;
}

#ifdef __x86_64__
TEST(lua)
{
	EXPECT_GE(check_file("/usr/bin/lua5.4", &x86_64), 81);
}

TEST(the_c_library)
{
	EXPECT_GE(check_file("/lib/x86_64-linux-gnu/libc.so.6", &x86_64), 91);
}

TEST(the_cxx_library)
{
	EXPECT_GE(check_file("/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
			     &x86_64),
		  86);
}

/* Profile-guided, with many cold parts, and linked at a fixed address. */
TEST(python)
{
	EXPECT_GE(check_file("/usr/bin/python3", &x86_64), 62);
}

/* Much of it is hand-written, with data among the code. */
TEST(libgcrypt)
{
	EXPECT_GE(check_file("/usr/lib/x86_64-linux-gnu/libgcrypt.so.20",
			     &x86_64),
		  80);
}
#define AARCH64_LIBRARIES "/usr/aarch64-linux-gnu/lib/"
#else
#define AARCH64_LIBRARIES "/lib/aarch64-linux-gnu/"
#endif

TEST(the_c_library_of_aarch64)
{
	EXPECT_GE(check_file(AARCH64_LIBRARIES "libc.so.6", &aarch64), 95);
}

TEST(the_maths_library_of_aarch64)
{
	EXPECT_GE(check_file(AARCH64_LIBRARIES "libm.so.6", &aarch64), 95);
}

TEST_HARNESS_MAIN
