/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Long output on a terminal goes through $XTRACE_PAGER, $PAGER or less. */
#ifndef XTRACE_COMMANDS_PAGER_H
#define XTRACE_COMMANDS_PAGER_H

/* Send stdout there, if it is a terminal. Further calls do nothing. */
void pager_start(void);
/* Wait until the user leaves the pager, if there is one. */
void pager_finish(void);

#endif
