// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ABI says where a function's values are, but an optimiser that sees every
 * caller may drop, split or move them, and callers need not pass what is never
 * read. So the ABI's answer is weighed against the compiler's own locations,
 * and whatever stays in doubt is left unknown.
 */
#include "ctl/binary/image_private.h"
#include "ctl/binary/prototype.h"

#define PARAMETER_LIMIT	  64
#define TYPE_SEARCH_LIMIT 1024
/* From this version on, LLVM marks a function that loses a value. */
#define FIRST_CLANG_WITH_NOCALL 15
/* On ARM32, as GCC always has. */
#define FIRST_CLANG_TO_PASS_EMPTY 20

enum compiler {
	COMPILER_OTHER,
	COMPILER_GCC,
	COMPILER_CLANG,
	COMPILER_RUSTC,
};

struct function {
	const struct image_function *entry;
	const struct abi *abi;
	/* Before its result. */
	struct abi_state state;
	Dwarf_Die die;
	enum compiler compiler;
	/* LLVM optimised it. */
	bool optimised;
	/* LLVM would have said so, had it dropped a parameter or the result. */
	bool marks_changes;
	bool has_usual_convention;
};

/* The unit that has the function's source, which under LTO is not its own. */
static bool source_unit(Dwarf_Die *die, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	if (!dwarf_attr_integrate(die, DW_AT_name, &attribute))
		return dwarf_diecu(die, unit, NULL, NULL);
	return dwarf_cu_die(attribute.cu, unit, NULL, NULL, NULL, NULL, NULL,
			    NULL);
}

static void identify(struct function *function)
{
	Dwarf_Die *die = &function->die, unit;
	Dwarf_Attribute attribute;
	const char *producer;

	dwarf_diecu(die, &unit, NULL, NULL);
	producer =
		dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute)) ?:
			"";
	if (strstr(producer, "rustc version"))
		function->compiler = COMPILER_RUSTC;
	else if (clang_version(producer))
		function->compiler = COMPILER_CLANG;
	else if (!strncmp(producer, "GNU ", strlen("GNU ")))
		function->compiler = COMPILER_GCC;

	function->marks_changes = function->compiler == COMPILER_RUSTC ||
				  clang_version(producer) >=
					  FIRST_CLANG_WITH_NOCALL;
	function->state.drops_empty_classes =
		function->compiler == COMPILER_CLANG &&
		clang_version(producer) < FIRST_CLANG_TO_PASS_EMPTY;
	function->has_usual_convention =
		die_number(die, DW_AT_calling_convention, DW_CC_normal) ==
		DW_CC_normal;
}

static void add_parameters(struct function *function,
			   struct prototype *prototype, Dwarf_Die *parent,
			   u64 start, u64 last)
{
	Dwarf_Die child;

	for_each_child(&child, parent) {
		struct value value = { .die = child };
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_GNU_formal_parameter_pack &&
		    dwarf_tag(parent) == DW_TAG_subprogram)
			add_parameters(function, prototype, &child, start,
				       last);
		if (tag == DW_TAG_unspecified_parameters) {
			prototype->variadic = true;
			function->state.has_base_convention = true;
		}
		if (tag != DW_TAG_formal_parameter)
			continue;
		if (prototype->parameters.count == PARAMETER_LIMIT) {
			prototype->variadic = true;
			continue;
		}
		type_layout_read(&child, function->abi->spreads_floats,
				 &value.layout);
		value.location =
			location_read(function->abi, &child, start, last);
		vec_push(&prototype->parameters, value);
	}
}

static Dwarf_Off declared_at(const struct value *value)
{
	Dwarf_Die die = value->die;

	die_follow(&die, DW_AT_abstract_origin, &die);
	return dwarf_dieoffset(&die);
}

static int compare_declarations(const void *a, const void *b)
{
	return cmp_int(declared_at(a), declared_at(b));
}

/* Under -g1 every function looks like "void f(void)". */
static bool has_types(Dwarf_Die *die, const struct prototype *prototype)
{
	Dwarf_Die unit, child;
	int seen = 0;

	if (prototype->parameters.count || die_has(die, DW_AT_type) ||
	    die_has(die, DW_AT_prototyped))
		return true;
	if (!source_unit(die, &unit))
		return false;
	for_each_child(&child, &unit)
		if (dwarf_tag(&child) == DW_TAG_base_type ||
		    ++seen == TYPE_SEARCH_LIMIT)
			return seen < TYPE_SEARCH_LIMIT;
	return false;
}

/* LLVM may list fewer parameters for a copy than for the original. */
static bool lists_all(Dwarf_Die *die, const struct prototype *prototype)
{
	Dwarf_Die origin, child;
	size_t count = 0;

	if (!die_follow(die, DW_AT_abstract_origin, &origin))
		return true;
	for_each_child(&child, &origin)
		count += dwarf_tag(&child) == DW_TAG_formal_parameter;
	return count <= prototype->parameters.count;
}

static bool is_clone(const char *symbol)
{
	return !symbol || strstr(symbol, ".isra") || strstr(symbol, ".part") ||
	       strstr(symbol, ".constprop") || !strncmp(symbol, "_ZGV", 4);
}

static bool is_scalar(const struct value *value)
{
	return value->layout.nr_fields == 1 &&
	       value->layout.fields[0].width <= 64;
}

/* A pointer that LLVM replaced with what it points to has no location. */
static bool may_have_been_promoted(const struct value *value)
{
	return is_scalar(value) ?
		       !value->location.live :
		       value->layout.kind != LAYOUT_FIELDS &&
			       value->location.entry.kind != PLACE_INDIRECT;
}

static bool follows_abi(struct function *function,
			const struct prototype *prototype)
{
	if (!function->has_usual_convention)
		return false;
	/* GCC changes only its copies of a function, and names them so. */
	if (function->compiler == COMPILER_GCC)
		return !is_clone(function->entry->symbol);
	if (function->compiler != COMPILER_CLANG ||
	    !lists_all(&function->die, prototype))
		return false;
	if (function->entry->is_global || !function->optimised)
		return true;
	vec_for_each(value, &prototype->parameters)
		if (may_have_been_promoted(value))
			return false;
	return function->marks_changes;
}

static bool result_follows_abi(const struct function *function,
			       const struct value *result)
{
	if (!function->has_usual_convention || !function->marks_changes)
		return false;
	/* Rust's ABI is C's for no more than these. */
	return function->compiler != COMPILER_RUSTC || is_scalar(result);
}

static bool contradicts(const struct placement *said,
			const struct placement *abi)
{
	if (said->kind == PLACE_UNKNOWN || abi->kind == PLACE_UNKNOWN)
		return false;
	if (said->kind == PLACE_REGISTERS && abi->overlaps)
		return false;
	for (int i = 0; i < LAYOUT_BYTES; i++)
		if (said->has[i] && abi->has[i] && said->at[i] != abi->at[i])
			return true;
	return said->kind != abi->kind;
}

/* Returns whether the compiler's locations bear the ABI out. */
static bool place_by_abi(const struct function *function,
			 struct prototype *prototype)
{
	struct value *result = &prototype->result;
	struct abi_state state = function->state;
	bool borne_out = true;

	result->place = function->abi->place_result(&state, &result->layout);
	vec_for_each(value, &prototype->parameters) {
		value->place =
			function->abi->place_argument(&state, &value->layout);
		borne_out &=
			!contradicts(&value->location.entry, &value->place);
	}
	return borne_out;
}

static void place_by_location(const struct function *function,
			      struct value *value)
{
	const struct abi *abi = function->abi;
	struct placement *place = &value->place;

	*place = value->location.entry;
	/* clang passes a small struct's words whole or not at all. */
	for (u32 i = 0; i < LAYOUT_BYTES; i += abi->word_size)
		if (function->compiler == COMPILER_CLANG && place->has[i] &&
		    !abi_is_spread(abi, place->at[i]))
			place_bytes(place, i, abi->word_size, place->at[i]);
}

/* A bit for the register that holds @byte of a value, or 0. */
static u32 register_with(const struct abi *abi, const struct placement *place,
			 u32 byte)
{
	return place->has[byte] ? BIT(place->at[byte] / abi->word_size) : 0;
}

/*
 * LLVM's callers leave junk in the register of a value that is never read, unless
 * the function is weak. Such a value has no location. Nor have two floats in one
 * register, read or not, so they go too.
 */
static void drop_unread(const struct abi *abi, struct value *value)
{
	u32 read = 0;

	if (is_scalar(value) || value->place.kind == PLACE_INDIRECT) {
		if (!value->location.live &&
		    value->place.kind != PLACE_NOT_CAPTURED)
			value->place.kind = PLACE_UNKNOWN;
		return;
	}
	for (u32 i = 0; i < LAYOUT_BYTES; i++)
		if (value->location.ever_live[i])
			read |= register_with(abi, &value->place, i);
	for (u32 i = 0; i < LAYOUT_BYTES; i++)
		value->place.has[i] = read &
				      register_with(abi, &value->place, i);
}

static void place_values(struct function *function, struct prototype *prototype)
{
	bool claimed = follows_abi(function, prototype);
	bool borne_out = place_by_abi(function, prototype);

	prototype->follows_abi = claimed && borne_out;
	if (claimed ? !borne_out :
		      !result_follows_abi(function, &prototype->result))
		prototype->result.place.kind = PLACE_UNKNOWN;

	vec_for_each(value, &prototype->parameters) {
		if (claimed &&
		    contradicts(&value->location.entry, &value->place))
			value->place.kind = PLACE_UNKNOWN;
		else if (!claimed || !borne_out ||
			 value->place.kind == PLACE_UNKNOWN)
			place_by_location(function, value);
		else if (function->optimised && !function->entry->is_weak)
			drop_unread(function->abi, value);
	}
}

static u32 registers_of(const struct abi *abi, const struct placement *place)
{
	u32 registers = 0;

	if (place->kind != PLACE_REGISTERS && place->kind != PLACE_INDIRECT)
		return 0;
	for (u32 i = 0; i < LAYOUT_BYTES; i++)
		registers |= register_with(abi, place, i);
	return registers;
}

/* After an opening "a = b", both are said to start in the register of one. */
static void forget_rivals(const struct abi *abi, struct prototype *prototype)
{
	u32 taken = 0, contested = 0;

	vec_for_each(value, &prototype->parameters) {
		contested |= taken & registers_of(abi, &value->place);
		taken |= registers_of(abi, &value->place);
	}
	vec_for_each(value, &prototype->parameters)
		if (contested & registers_of(abi, &value->place))
			value->place.kind = PLACE_UNKNOWN;
}

/*
 * Without a prototype, C passes a float as a double. That moves the later values
 * too, where a double takes two registers.
 */
static void forget_promoted_floats(const struct abi *abi, Dwarf_Die *die,
				   struct prototype *prototype)
{
	bool moved = false;

	if (die_has(die, DW_AT_prototyped) || !die_is_c(die))
		return;
	vec_for_each(value, &prototype->parameters) {
		bool promoted = is_scalar(value) &&
				value->layout.fields[0].is_floating &&
				value->layout.fields[0].width == 32;

		if (promoted || moved)
			value->place.kind = PLACE_UNKNOWN;
		moved |= promoted && abi->word_size < sizeof(double);
	}
}

/* Unoptimised code keeps every parameter in one place, in its frame. */
static bool is_optimised(struct function *function,
			 const struct prototype *prototype)
{
	Dwarf_Die *die = &function->die;

	if (function->compiler == COMPILER_GCC)
		return false;
	vec_for_each(value, &prototype->parameters)
		if (!value->location.live ||
		    value->location.entry.kind == PLACE_REGISTERS)
			return true;
	return dwarf_hasattr(die, DW_AT_call_all_calls) ||
	       dwarf_hasattr(die, DW_AT_GNU_all_call_sites);
}

bool prototype_read(struct image *image, u32 index, struct prototype *prototype)
{
	struct function function = { .entry = &image->functions[index] };
	u64 start = function.entry->address;

	*prototype = (struct prototype){};
	if (!image->isa || !image_function_die(image, index, &function.die))
		return false;
	function.abi = image->isa->abi;
	function.state.has_base_convention =
		!(image_private(image)->file.header.e_flags &
		  EF_ARM_ABI_FLOAT_HARD);
	identify(&function);

	prototype->result.die = function.die;
	type_layout_read(&function.die, function.abi->spreads_floats,
			 &prototype->result.layout);
	/* LLVM's locations begin after the sled. */
	add_parameters(&function, prototype, &function.die, start,
		       function.compiler == COMPILER_GCC ?
			       start :
			       image_entry_sled_end(image, index));
	if (!has_types(&function.die, prototype))
		return false;

	function.optimised = is_optimised(&function, prototype);
	place_values(&function, prototype);
	forget_rivals(function.abi, prototype);
	forget_promoted_floats(function.abi, &function.die, prototype);
	/* A copy by GCC lists last the parameters that it has lost. */
	if (function.compiler == COMPILER_GCC &&
	    is_clone(function.entry->symbol))
		vec_sort(&prototype->parameters, compare_declarations);
	return true;
}
