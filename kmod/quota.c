// SPDX-License-Identifier: GPL-2.0-only
/* What we map into a target escapes its rlimits, so each user has a quota. */
#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/user_namespace.h>

#include "kmod/kmod.h"

static unsigned int quota_mb = 512;
module_param(quota_mb, uint, 0644);
MODULE_PARM_DESC(quota_mb, "MiB that each user's attachments may take (512)");

/* Pages in use, by user id. */
static DEFINE_XARRAY(usage);
static DEFINE_MUTEX(usage_lock);

/* A user namespace's many ids all draw on the quota of whoever made it. */
kuid_t xtrace_quota_payer(void)
{
	struct user_namespace *ns = current_user_ns();
	kuid_t payer = current_euid();

	for (; ns != &init_user_ns; ns = ns->parent)
		payer = ns->owner;
	return payer;
}

static unsigned long pages_used(kuid_t payer)
{
	return xa_to_value(xa_load(&usage, __kuid_val(payer)));
}

static int set_pages_used(kuid_t payer, unsigned long pages)
{
	return xa_err(xa_store(&usage, __kuid_val(payer),
			       pages ? xa_mk_value(pages) : NULL, GFP_KERNEL));
}

int xtrace_quota_charge(kuid_t payer, size_t bytes)
{
	u64 limit = (u64)READ_ONCE(quota_mb) * (SZ_1M / PAGE_SIZE);
	unsigned long pages;
	int err;

	mutex_lock(&usage_lock);
	pages = pages_used(payer) + DIV_ROUND_UP(bytes, PAGE_SIZE);
	err = pages > limit ? -EDQUOT : set_pages_used(payer, pages);
	mutex_unlock(&usage_lock);
	return err;
}

/* The entry exists, so this needs no memory. */
void xtrace_quota_refund(kuid_t payer, size_t bytes)
{
	mutex_lock(&usage_lock);
	set_pages_used(payer,
		       pages_used(payer) - DIV_ROUND_UP(bytes, PAGE_SIZE));
	mutex_unlock(&usage_lock);
}
