// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mmu_notifier.h>
#include <linux/module.h>

#include "kmod/kmod.h"

static int __init xtrace_init(void)
{
	int err;

	err = xtrace_access_init();
	if (err)
		return err;
	err = xtrace_remote_init();
	if (err)
		goto exit_access;
	err = xtrace_netlink_init();
	if (err)
		goto exit_remote;
	err = xtrace_probes_init();
	if (err)
		goto exit_netlink;
	err = xtrace_attachment_init();
	if (err)
		goto exit_probes;
	err = xtrace_poke_init();
	if (err)
		goto exit_attachment;
	xtrace_uprobes_init();
	xtrace_counter_init();
	err = xtrace_device_init();
	if (err)
		goto exit_counter;
	return 0;

exit_counter:
	xtrace_counter_exit();
	xtrace_uprobes_exit();
	xtrace_poke_exit();
exit_attachment:
	xtrace_attachment_exit();
exit_probes:
	xtrace_probes_exit();
exit_netlink:
	xtrace_netlink_exit();
exit_remote:
	xtrace_remote_exit();
exit_access:
	xtrace_access_exit();
	return err;
}

static void __exit xtrace_exit(void)
{
	xtrace_device_exit();
	xtrace_counter_exit();
	xtrace_uprobes_exit();
	xtrace_attachment_exit();
	xtrace_poke_exit();
	mmu_notifier_synchronize();
	xtrace_probes_exit();
	xtrace_netlink_exit();
	xtrace_remote_exit();
	xtrace_access_exit();
}

module_init(xtrace_init);
module_exit(xtrace_exit);

MODULE_DESCRIPTION("Function tracing of running processes");
MODULE_LICENSE("GPL");
