// SPDX-License-Identifier: GPL-2.0-or-later
#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/commands/print/live.h"
#include "ctl/commands/top_screen.h"
#include "ctl/util/text.h"

#define ESCAPE		27
#define DELETE		127
#define ESCAPE_DELAY_MS 25
/* The summary, the latest message and the heading; then one line for keys. */
#define HEADER_LINES 3
#define MAX_MESSAGES 100

#define KEYS_HELP \
	"q quit  </> sort  r reverse  / filter  c cumulative  space pause"

static bool is_terminal(void)
{
	const char *term = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && term &&
	       term[0] && strcmp(term, "dumb") != 0;
}

void top_screen_log(struct top_screen *screen, enum log_level level,
		    const char *text)
{
	if (!screen->terminal) {
		log_message(level, "%s", text);
		return;
	}
	if (screen->messages.list.count == MAX_MESSAGES)
		free(screen->messages.list.items[--screen->messages.list.count]
			     .text);
	messages_add(&screen->messages, level, 0, "%s", text);
}

bool top_screen_open(struct top_screen *screen)
{
	if (!is_terminal())
		return false;
	setlocale(LC_CTYPE, "");
	screen->terminal = newterm(NULL, stdout, stdin);
	if (!screen->terminal) {
		pr_warn("the terminal type '%s' is unknown; set TERM for a full-screen table",
			getenv("TERM"));
		return false;
	}
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	top_screen_draw(screen);
	return true;
}

void top_screen_close(struct top_screen *screen)
{
	if (!screen->terminal)
		return;
	endwin();
	delscreen(screen->terminal);
	screen->terminal = NULL;
	messages_print(&screen->messages);
}

/* Frees @text. A character takes no fewer bytes than columns. */
static void put_line(int y, attr_t look, char *text)
{
	mvhline(y, 0, ' ' | look, COLS);
	attrset((int)look);
	mvaddnstr(y, 0, text, COLS);
	free(text);
}

static size_t page_rows(void)
{
	return max(LINES - HEADER_LINES - 1, 1);
}

static char *footer(const struct top_screen *screen)
{
	const char *filter = screen->view->filter;

	if (screen->editing_filter)
		return format("filter: %s_", filter);
	return format("%s%s%s%s" KEYS_HELP, screen->paused ? "PAUSED  " : "",
		      filter[0] ? "[" : "", filter, filter[0] ? "]  " : "");
}

void top_screen_draw(struct top_screen *screen)
{
	struct live *live = screen->live;
	size_t count, page = page_rows();
	char *keys __free = footer(screen);

	live_arrange(live, screen->catalog, screen->view);
	count = live->rows.count;
	screen->first_row = min(screen->first_row, count - min(count, page));

	erase();
	put_line(0, A_BOLD, live_summary(live, screen->catalog, screen->view));
	if (screen->messages.list.count)
		put_line(1, A_NORMAL,
			 text_escape(vec_last(&screen->messages.list)->text));
	put_line(2, A_REVERSE, live_heading(screen->view));
	for (size_t i = 0; i < page && screen->first_row + i < count; i++)
		put_line(HEADER_LINES + (int)i, A_NORMAL,
			 live_line(&live->rows.items[screen->first_row + i],
				   screen->catalog));
	put_line(LINES - 1, A_BOLD, text_escape(keys));
	refresh();
}

static void edit_filter(struct top_screen *screen, int key)
{
	char *filter = screen->view->filter;
	size_t length = strlen(filter);

	if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		screen->editing_filter = false;
		if (key == ESCAPE)
			filter[0] = '\0';
	} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		filter[length ? length - 1 : 0] = '\0';
	} else if (key >= ' ' && key < DELETE &&
		   length + 1 < sizeof(screen->view->filter)) {
		filter[length] = (char)key;
		filter[length + 1] = '\0';
	}
	screen->first_row = 0;
}

static void move_view(struct top_screen *screen, int key)
{
	size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? page_rows() : 1;

	if (key == KEY_UP || key == KEY_PPAGE)
		screen->first_row -= min(step, screen->first_row);
	else if (key == KEY_DOWN || key == KEY_NPAGE)
		screen->first_row += step;
	else if (key == KEY_HOME)
		screen->first_row = 0;
	else if (key == KEY_END)
		screen->first_row = screen->live->rows.count;
}

static void press(struct top_screen *screen, int key)
{
	struct live_view *view = screen->view;

	switch (key) {
	case '<':
	case KEY_LEFT:
		view->order =
			(view->order + NR_LIVE_COLUMNS - 1) % NR_LIVE_COLUMNS;
		break;
	case '>':
	case KEY_RIGHT:
		view->order = (view->order + 1) % NR_LIVE_COLUMNS;
		break;
	case 'r':
		view->reversed = !view->reversed;
		break;
	case 'c':
		view->cumulative = !view->cumulative;
		break;
	case ' ':
		screen->paused = !screen->paused;
		break;
	case '/':
	case ESCAPE:
		screen->editing_filter = key == '/';
		view->filter[0] = '\0';
		break;
	default:
		move_view(screen, key);
	}
}

bool top_screen_poll(struct top_screen *screen)
{
	bool pressed = false;
	int key;

	while ((key = getch()) != ERR) {
		if (screen->editing_filter)
			edit_filter(screen, key);
		else if (key == 'q')
			return false;
		else
			press(screen, key);
		pressed = true;
	}
	if (pressed)
		top_screen_draw(screen);
	return true;
}

bool top_screen_take_signal(struct top_screen *screen, int signal)
{
	struct winsize size;

	if (!screen->terminal || (signal != SIGWINCH && signal != SIGTSTP))
		return false;
	if (signal == SIGTSTP) {
		endwin();
		raise(SIGSTOP);
	}
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		resizeterm(size.ws_row, size.ws_col);
	top_screen_draw(screen);
	return true;
}
