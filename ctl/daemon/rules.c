// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading rule files, as people save them. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <ini.h>
#include <sys/stat.h>

#include "ctl/daemon/rules.h"
#include "ctl/util/log.h"

#define MAX_LINE 65536
#define MAX_NAME 64
#define NAME_LETTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"

struct reading {
	struct rules *rules;
	const char *path;
	FILE *file;
	int line;
	/* NULL before the first heading, and after a bad one. */
	struct rule *rule;
	bool seen_heading;
	/* The line has gone to inih, which has yet to find a key in it. */
	bool awaits_key;
	bool rule_is_bad;
	int error;
};

#define complain(reading, fmt, ...)                                         \
	((reading)->error =                                                 \
		 error_report(fail(-EINVAL, "%s:%d: " fmt, (reading)->path, \
				   (reading)->line, ##__VA_ARGS__)))

static void end_rule(struct reading *reading)
{
	if (reading->rule && !reading->rule_is_bad &&
	    error_report(rule_finish(reading->rule)))
		reading->error = -EINVAL;
	reading->rule = NULL;
	reading->rule_is_bad = false;
}

static const struct rule *find_rule(const struct rules *rules, const char *name)
{
	vec_for_each(rule, &rules->list)
		if (!strcmp((*rule)->name, name))
			return *rule;
	return NULL;
}

/* The name becomes a folder's and a label's. */
static void begin_rule(struct reading *reading, const char *heading)
{
	char word[5], name[MAX_NAME + 2], closing[2];
	const struct rule *twin;
	int end = 0;

	end_rule(reading);
	reading->seen_heading = true;
	if (sscanf(heading, "[ %4s%*[ \t]%65[^] \t] %1[]]%n", word, name,
		   closing, &end) != 3 ||
	    heading[end] || strcasecmp(word, "rule") != 0) {
		complain(reading, "a heading reads [rule NAME], not %s",
			 heading);
		return;
	}
	if (name[strspn(name, NAME_LETTERS)] || *name == '.' ||
	    strlen(name) > MAX_NAME) {
		complain(
			reading,
			"a rule's name is up to %d letters, digits and _-.@, not '%s'",
			MAX_NAME, name);
		return;
	}
	twin = find_rule(reading->rules, name);
	if (twin) {
		complain(reading,
			 "there is already a rule %s, at %s; rename one", name,
			 twin->origin);
		return;
	}
	reading->rule = rule_new(name, reading->path, reading->line);
	vec_push(&reading->rules->list, reading->rule);
}

/* Word processors, and chat programs, curl them. */
static void make_quotes_plain(char *line)
{
	static const char *const quotes[][2] = {
		{ "\u201c", "\"" }, { "\u201d", "\"" }, { "\u201e", "\"" },
		{ "\u00ab", "\"" }, { "\u00bb", "\"" }, { "\u2018", "'" },
		{ "\u2019", "'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		size_t size = strlen(quotes[i][0]);

		for (char *at = line; (at = strstr(at, quotes[i][0]));) {
			*at++ = *quotes[i][1];
			memmove(at, at + size - 1, strlen(at + size - 1) + 1);
		}
	}
}

/* Text from a web page has these, and a glob with one would match nothing. */
static void make_spaces_plain(char *line)
{
	bool quoted = false;

	for (char *c = line; *c; c++) {
		quoted ^= *c == '"';
		if (!quoted &&
		    !strncmp(c, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE))) {
			memmove(c, c + 1, strlen(c));
			*c = ' ';
		}
	}
}

/* Without its indent, its comment and its end. */
static char *clean(char *line)
{
	bool quoted = false;
	char *end;

	make_quotes_plain(line);
	make_spaces_plain(line);
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	while (isspace((u8)*line))
		line++;
	for (end = line; *end; end++) {
		quoted ^= *end == '"';
		if (!quoted && strchr("#;", *end) &&
		    (end == line || isspace((u8)end[-1]) || end[-1] == ']'))
			break;
	}
	while (end > line && isspace((u8)end[-1]))
		end--;
	*end = '\0';
	return line;
}

/* A line ends with LF, CRLF or CR. False at the end, or if it cannot be read. */
static bool read_line(struct reading *reading, char *line, int size)
{
	int length = 0, c;

	reading->line++;
	while ((c = getc(reading->file)) != EOF && c != '\n' && c != '\r') {
		if (!c) {
			complain(
				reading,
				"this is not text; if it is UTF-16, save it as UTF-8");
			return false;
		}
		if (length + 2 >= size) {
			complain(
				reading,
				"the line is too long; repeat the key on another line");
			return false;
		}
		line[length++] = (char)c;
	}
	line[length] = '\0';
	if (c == '\r') {
		int next = getc(reading->file);

		if (next != '\n')
			ungetc(next, reading->file);
	}
	return length || c != EOF;
}

/* inih tells of no empty section and of only one error, so those are seen to here. */
static char *next_line(char *line, int size, void *context)
{
	struct reading *reading = context;
	const char *text;

	if (reading->awaits_key)
		complain(reading, "expected KEY = VALUE");
	reading->awaits_key = false;
	if (!read_line(reading, line, size))
		return NULL;

	text = clean(line);
	memmove(line, text, strlen(text) + 1);
	if (*line == '[') {
		begin_rule(reading, line);
		*line = '\0';
	}
	reading->awaits_key = *line;
	return line;
}

static int take_key(void *context, const char *section, const char *name,
		    const char *value)
{
	struct reading *reading = context;
	char *key __free = xstrdup(name);
	int err = 0;

	reading->awaits_key = false;
	for (char *c = key; *c; c++)
		*c = (char)(*c == '_' ? '-' : tolower((u8)*c));
	if (!reading->seen_heading)
		complain(
			reading,
			"%s comes before any heading; put [rule NAME] above it",
			key);

	if (reading->rule)
		err = rule_set(reading->rule, key, value);
	if (err)
		reading->error = error_report(error_prefix(
			err, "%s:%d: ", reading->path, reading->line));
	reading->rule_is_bad |= err;
	return true;
}

static int read_file(const char *path, struct rules *rules)
{
	struct reading reading = { .rules = rules, .path = path };
	struct stat status;

	if (stat(path, &status))
		return error_report(fail_errno("cannot read %s", path));
	/* As with systemd, a link to /dev/null switches a file off. */
	if (!S_ISREG(status.st_mode))
		return 0;
	reading.file = fopen(path, "re");
	if (!reading.file)
		return error_report(fail_errno("cannot read %s", path));

	ini_max_line = MAX_LINE;
	ini_allow_inline_comments = false;
	ini_parse_stream(next_line, &reading, take_key, &reading);
	if (ferror(reading.file))
		reading.error =
			error_report(fail(-EIO, "cannot read all of %s", path));
	end_rule(&reading);
	fclose(reading.file);
	return reading.error;
}

/* Backups and files that are switched off have other endings than these. */
static int is_rule_file(const struct dirent *entry)
{
	static const char *const slips[] = { "",      ".txt",  ".ini",
					     ".cfg",  ".cnf",  ".config",
					     ".rule", ".rules" };
	const char *suffix = strrchr(entry->d_name, '.') ?: "";

	if (entry->d_name[0] == '.')
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(slips); i++)
		if (!strcasecmp(suffix, slips[i]) && entry->d_type != DT_DIR &&
		    strncmp(entry->d_name, "README", strlen("README")) != 0)
			pr_warn("%s is not read, as its name does not end in .conf",
				entry->d_name);
	return !strcasecmp(suffix, ".conf");
}

int rules_read(const char *folder, struct rules *rules)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_rule_file, alphasort), err = 0;

	*rules = (struct rules){};
	if (count < 0)
		return fail(
			-errno,
			"cannot read the rule folder %s: %s; create it, or name another with --config",
			folder, strerror(errno));
	for (int i = 0; i < count; i++) {
		char *path = format("%s/%s", folder, entries[i]->d_name);

		err = read_file(path, rules) ?: err;
		free(path);
		free(entries[i]);
	}
	free(entries);
	if (!err)
		return 0;
	rules_release(rules);
	return fail(err, "the rules in %s have errors", folder);
}

void rules_release(struct rules *rules)
{
	vec_for_each(rule, &rules->list)
		if (*rule)
			rule_free(*rule);
	vec_free(&rules->list);
}
