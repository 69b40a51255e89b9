// SPDX-License-Identifier: GPL-2.0-or-later
#include <dwarf.h>

#include "ctl/binary/plan/unwind.h"
#include "ctl/util/bytes.h"

/* Every FDE runs its CIE's rules again, so they must be short. */
#define CIE_RULES_LIMIT 256
#define MAX_REMEMBERED	16
#define DEPTH_LIMIT	(1 << 30)
#define NO_REGISTER	UINT64_MAX

static const char damaged[] = "its unwind table is damaged";

/* A common information entry: what several FDEs share. */
struct cie {
	u64 address;
	u64 code_unit;
	u64 data_unit;
	u64 return_column;
	struct cursor rules;
	u8 address_encoding;
	u8 lsda_encoding;
	bool has_data;
	bool is_signal_frame;
};

/* A cursor that knows what address it is at. */
struct reader {
	struct cursor in;
	u64 end_address;
};

static struct reader reader_at(const struct text *text, u64 address)
{
	size_t size;
	const u8 *bytes = text_at(text, address, &size);

	if (!bytes)
		return (struct reader){ .in.failed = true };
	return (struct reader){ { bytes, bytes + size, false },
				address + size };
}

static u64 reader_address(const struct reader *reader)
{
	return reader->end_address - (reader->in.end - reader->in.at);
}

/* Step over @size bytes, and return a reader of just those. */
static struct reader reader_take(struct reader *reader, u64 size)
{
	const u8 *bytes = cursor_take(&reader->in, size);

	if (reader->in.failed)
		return (struct reader){ .in.failed = true };
	return (struct reader){ { bytes, bytes + size, false },
				reader_address(reader) };
}

static u64 read_word(struct cursor *in, size_t size)
{
	const u8 *bytes = cursor_take(in, size);
	u64 word = 0;

	if (bytes)
		memcpy(&word, bytes, size);
	return word;
}

/* Two's complement, so that arithmetic on it may wrap. */
static u64 read_signed(struct cursor *in)
{
	const u8 *start = in->at;
	u64 value = cursor_varint(in);
	size_t bits = 7 * (in->at - start);

	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return value;
}

static u64 read_number(struct cursor *in, u8 encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return read_word(in, 8);
	case DW_EH_PE_udata4:
		return read_word(in, 4);
	case DW_EH_PE_sdata4:
		return (s32)read_word(in, 4);
	case DW_EH_PE_udata2:
		return read_word(in, 2);
	case DW_EH_PE_sdata2:
		return (s16)read_word(in, 2);
	case DW_EH_PE_uleb128:
		return cursor_varint(in);
	case DW_EH_PE_sleb128:
		return read_signed(in);
	default:
		in->failed = true;
		return 0;
	}
}

static u64 read_address(struct reader *reader, u8 encoding)
{
	u64 here = reader_address(reader);
	u64 value = read_number(&reader->in, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return value ? here + value : 0;
	if (encoding & 0xf0)
		reader->in.failed = true;
	return value;
}

static bool read_augmentation(struct cie *cie, const char *letters,
			      struct cursor *data)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = cursor_byte(data);
		else if (*letters == 'L')
			cie->lsda_encoding = cursor_byte(data);
		else if (*letters == 'P')
			read_number(data, cursor_byte(data));
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		/* AArch64's second signing key, and its tagged stacks. */
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data->failed;
}

static bool read_cie(struct unwind *unwind, u64 address, struct reader *entry)
{
	struct cie cie = { .address = address, .lsda_encoding = DW_EH_PE_omit };
	struct cursor *in = &entry->in;
	u8 version = cursor_byte(in);
	const char *letters = (const char *)in->at;

	while (cursor_byte(in))
		;
	cie.code_unit = cursor_varint(in);
	cie.data_unit = read_signed(in);
	cie.return_column = version == 1 ? cursor_byte(in) : cursor_varint(in);
	if (in->failed || (version != 1 && version != 3))
		return false;

	cie.has_data = letters[0];
	if (cie.has_data) {
		struct reader data = reader_take(entry, cursor_varint(in));

		if (letters[0] != 'z' ||
		    !read_augmentation(&cie, letters + 1, &data.in))
			return false;
	}
	cie.rules = *in;
	vec_push(&unwind->cies, cie);
	return !in->failed && in->end - in->at <= CIE_RULES_LIMIT;
}

/* The state of the machine that call frame instructions drive. */
struct frame {
	const struct unwind *unwind;
	const struct cie *cie;
	u64 address;
	/* The canonical frame address is a register plus an offset. */
	struct cfa {
		u64 base;
		u64 offset;
	} cfa, remembered[MAX_REMEMBERED];
	unsigned int nr_remembered;
	/* The return address has been nowhere, or in another register. */
	bool has_no_caller;
	bool moves_caller;
};

static s32 frame_depth(const struct frame *frame)
{
	const struct plan_isa *isa = frame->unwind->isa;
	u64 depth = frame->cfa.offset - isa->call_size;

	if (frame->cfa.base == isa->frame_pointer)
		return DEPTH_FRAMED;
	if (frame->cfa.base != isa->stack_pointer || depth > DEPTH_LIMIT)
		return DEPTH_UNKNOWN;
	return (s32)depth;
}

/* Where registers are saved matters only for the return address. */
static bool apply_register_rule(struct frame *frame, u8 op, struct cursor *in)
{
	bool is_caller = cursor_varint(in) == frame->cie->return_column;

	switch (op) {
	case DW_CFA_undefined:
		frame->has_no_caller |= is_caller;
		return true;
	case DW_CFA_restore_extended:
	case DW_CFA_same_value:
		return true;
	case DW_CFA_register:
		frame->moves_caller |= is_caller;
		cursor_varint(in);
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_GNU_negative_offset_extended:
		cursor_varint(in);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		cursor_take(in, cursor_varint(in));
		return true;
	default:
		return false;
	}
}

static bool apply_rule(struct frame *frame, u8 op, struct cursor *in)
{
	struct cfa *cfa = &frame->cfa;

	switch (op) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state:
		return true;
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		return true;
	case DW_CFA_def_cfa:
		cfa->base = cursor_varint(in);
		cfa->offset = cursor_varint(in);
		return true;
	case DW_CFA_def_cfa_sf:
		cfa->base = cursor_varint(in);
		cfa->offset = read_signed(in) * frame->cie->data_unit;
		return true;
	case DW_CFA_def_cfa_register:
		cfa->base = cursor_varint(in);
		return true;
	case DW_CFA_def_cfa_offset:
		cfa->offset = cursor_varint(in);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = read_signed(in) * frame->cie->data_unit;
		return true;
	case DW_CFA_def_cfa_expression:
		cfa->base = NO_REGISTER;
		cursor_take(in, cursor_varint(in));
		return true;
	case DW_CFA_remember_state:
		if (frame->nr_remembered == MAX_REMEMBERED)
			return false;
		frame->remembered[frame->nr_remembered++] = *cfa;
		return true;
	case DW_CFA_restore_state:
		if (!frame->nr_remembered)
			return false;
		*cfa = frame->remembered[--frame->nr_remembered];
		return true;
	default:
		return apply_register_rule(frame, op, in);
	}
}

/* Apply the rules of one row. Returns how far the next row is, or 0 at the end. */
static u64 apply_row(struct frame *frame, struct cursor *in)
{
	u64 advance = 0;

	while (!advance && cursor_has_more(in)) {
		u8 op = cursor_byte(in);

		if ((op & 0xc0) == DW_CFA_advance_loc)
			advance = op & 0x3f;
		else if ((op & 0xc0) == DW_CFA_offset)
			cursor_varint(in);
		else if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
			advance =
				read_word(in, 1 << (op - DW_CFA_advance_loc1));
		else if (op < DW_CFA_restore && !apply_rule(frame, op, in))
			in->failed = true;
	}
	return advance * frame->cie->code_unit;
}

/* Returns a cursor at @fde's own rules. */
static struct cursor frame_start(struct frame *frame,
				 const struct unwind *unwind,
				 const struct fde *fde)
{
	const struct cie *cie = &unwind->cies.items[fde->cie];
	struct cursor in = cie->rules;
	bool failed;

	*frame = (struct frame){ .unwind = unwind,
				 .cie = cie,
				 .address = fde->address,
				 .cfa.base = NO_REGISTER };
	failed = apply_row(frame, &in) || in.failed;
	return (struct cursor){ fde->rules, fde->rules + fde->rules_size,
				failed };
}

const char *unwind_rows(const struct unwind *unwind, const struct fde *fde,
			struct unwind_rows *rows)
{
	struct frame frame;
	struct cursor in = frame_start(&frame, unwind, fde);
	u64 advance;

	rows->count = 0;
	do {
		advance = apply_row(&frame, &in);
		vec_push(rows, (struct unwind_row){ frame.address,
						    frame_depth(&frame) });
		frame.address += advance;
	} while (advance);

	if (in.failed)
		return damaged;
	if (frame.has_no_caller || frame.moves_caller)
		return "it moves its return address";
	return NULL;
}

static enum fde_kind classify(const struct unwind *unwind,
			      const struct fde *fde, u64 entry_point)
{
	struct frame frame;
	struct cursor in = frame_start(&frame, unwind, fde);

	apply_row(&frame, &in);
	if (frame.cie->is_signal_frame || frame.has_no_caller ||
	    fde->address == entry_point)
		return FDE_FOREIGN;
	return frame_depth(&frame) ? FDE_FRAGMENT : FDE_CALLABLE;
}

static int compare_with_cie(const void *key, const void *item)
{
	return cmp_int(*(const u64 *)key, ((const struct cie *)item)->address);
}

static bool read_fde(struct unwind *unwind, const struct text *text,
		     u64 cie_address, struct reader *entry)
{
	struct fde fde = { .function = NO_OWNER };
	const struct code_section *section;
	const struct cie *cie = NULL;
	u64 size;

	if (unwind->cies.count)
		cie = bsearch(&cie_address, unwind->cies.items,
			      unwind->cies.count, sizeof(*cie),
			      compare_with_cie);
	if (!cie)
		return false;
	fde.cie = cie - unwind->cies.items;
	fde.address = read_address(entry, cie->address_encoding);
	size = read_number(&entry->in, cie->address_encoding);
	if (cie->has_data) {
		struct reader data =
			reader_take(entry, cursor_varint(&entry->in));

		if (cie->lsda_encoding != DW_EH_PE_omit)
			fde.lsda = read_address(&data, cie->lsda_encoding);
		if (data.in.failed)
			return false;
	}
	if (entry->in.failed)
		return false;

	/* Linkers leave the entries of code that they dropped. */
	section = text_section_at(text, fde.address);
	if (!section || !size ||
	    size > section->address + section->size - fde.address)
		return true;
	fde.size = size;
	fde.code = section->bytes + (fde.address - section->address);
	fde.rules = entry->in.at;
	fde.rules_size = entry->in.end - entry->in.at;
	if (section->is_plt)
		fde.kind = FDE_FOREIGN;
	vec_push(&unwind->fdes, fde);
	return true;
}

static bool read_entries(struct unwind *unwind, const struct text *text,
			 struct reader *table)
{
	while (cursor_has_more(&table->in)) {
		u64 address = reader_address(table);
		u64 size = read_word(&table->in, 4);
		struct reader entry = reader_take(table, size);
		u64 back;

		/* A terminator, which need not be the last entry. */
		if (!size)
			continue;
		back = read_word(&entry.in, 4);
		if (back ? !read_fde(unwind, text, address + 4 - back, &entry) :
			   !read_cie(unwind, address, &entry))
			return false;
	}
	return !table->in.failed;
}

static int compare_fdes(const void *a, const void *b)
{
	const struct fde *left = a, *right = b;

	return cmp_int(left->address, right->address) ?:
		       cmp_int(left->rules, right->rules);
}

/*
 * Make one doubtful FDE of any that overlap. A function that BOLT has rewritten in
 * place has its new entry first, and then its old one.
 */
static void merge_overlaps(struct unwind *unwind, bool is_bolted)
{
	struct fde *last = unwind->fdes.items;

	for (size_t i = 1; i < unwind->fdes.count; i++) {
		const struct fde *fde = &unwind->fdes.items[i];

		if (fde->address >= fde_end(last)) {
			*++last = *fde;
			continue;
		}
		if (is_bolted && fde->address == last->address)
			continue;
		last->size = max(fde_end(last), fde_end(fde)) - last->address;
		last->doubt = "its unwind entry overlaps another";
	}
	unwind->fdes.count = last + 1 - unwind->fdes.items;
}

const char *unwind_read(struct unwind *unwind, const struct elf_file *file,
			const struct text *text, const struct plan_isa *isa)
{
	static const char none[] = "its file has no unwind table";
	struct reader segment, table;
	GElf_Shdr header;

	*unwind = (struct unwind){ .isa = isa };
	if (!elf_file_section(file, ".eh_frame", &header))
		return none;
	segment = reader_at(text, header.sh_addr);
	table = reader_take(&segment, header.sh_size);
	if (!read_entries(unwind, text, &table))
		return damaged;
	if (!unwind->fdes.count)
		return none;

	qsort(unwind->fdes.items, unwind->fdes.count, sizeof(struct fde),
	      compare_fdes);
	merge_overlaps(unwind, elf_file_is_bolted(file));
	vec_for_each(fde, &unwind->fdes)
		if (fde->kind != FDE_FOREIGN)
			fde->kind = classify(unwind, fde, file->header.e_entry);
	return NULL;
}

void unwind_free(struct unwind *unwind)
{
	vec_free(&unwind->cies);
	vec_free(&unwind->fdes);
}

struct fde *unwind_fde_before(const struct unwind *unwind, u64 address)
{
	size_t low = 0, high = unwind->fdes.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (unwind->fdes.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &unwind->fdes.items[low - 1] : NULL;
}

struct fde *unwind_fde_at(const struct unwind *unwind, u64 address)
{
	struct fde *fde = unwind_fde_before(unwind, address);

	return fde && address < fde_end(fde) ? fde : NULL;
}

bool unwind_landing_pads(const struct text *text, const struct fde *fde,
			 bool (*visit)(void *context, u64 address),
			 void *context)
{
	struct reader lsda = reader_at(text, fde->lsda), sites;
	u64 base = fde->address;
	u8 encoding;

	if (!fde->lsda)
		return true;
	encoding = cursor_byte(&lsda.in);
	if (encoding != DW_EH_PE_omit)
		base = read_address(&lsda, encoding);
	/* Where the table of types is. */
	if (cursor_byte(&lsda.in) != DW_EH_PE_omit)
		cursor_varint(&lsda.in);
	encoding = cursor_byte(&lsda.in);
	sites = reader_take(&lsda, cursor_varint(&lsda.in));

	/* Each call site is a range of code, so the code's size bounds them. */
	for (u32 i = 0; i <= fde->size && cursor_has_more(&sites.in); i++) {
		u64 pad;

		read_number(&sites.in, encoding);
		read_number(&sites.in, encoding);
		pad = read_number(&sites.in, encoding);
		cursor_varint(&sites.in);
		if (pad && !visit(context, base + pad))
			return false;
	}
	return !sites.in.failed && !cursor_has_more(&sites.in);
}
