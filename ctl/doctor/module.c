// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel module: is it loaded, could it be, and may we use it? */
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "ctl/doctor/doctor.h"
#include "uapi/xtrace.h"

#define SECURE_BOOT \
	"sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

static bool exists(const struct doctor *doctor, const char *path)
{
	return !faccessat(doctor->root, path, F_OK, 0);
}

static bool secure_boot_is_on(const struct doctor *doctor)
{
	int fd __close =
		openat(doctor->root, SECURE_BOOT, O_RDONLY | O_CLOEXEC);
	struct __attribute__((packed)) {
		u32 attributes;
		u8 value;
	} variable;

	return fd >= 0 &&
	       read(fd, &variable, sizeof(variable)) == sizeof(variable) &&
	       variable.value;
}

static const char *why_signature_is_needed(const struct doctor *doctor)
{
	static const char lockdown[] = "sys/kernel/security/lockdown";
	bool unlocked = doctor_file_has(doctor, lockdown, "[none]");

	if (!unlocked && secure_boot_is_on(doctor))
		return "Secure Boot is on";
	if (!unlocked && doctor_file_has(doctor, lockdown, "["))
		return "the kernel is locked down";
	if (doctor_file_has(doctor, "sys/module/module/parameters/sig_enforce",
			    "Y"))
		return "module.sig_enforce is set";
	return NULL;
}

static void check_loading(struct doctor *doctor)
{
	static const char disabled[] = "proc/sys/kernel/modules_disabled";
	const char *why = why_signature_is_needed(doctor);

	if (!exists(doctor, disabled))
		doctor_note(doctor, "loading", VERDICT_MISSING,
			    "use the ptrace backend, or another kernel",
			    "this kernel was built without modules");
	else if (doctor_file_has(doctor, disabled, "1"))
		doctor_note(doctor, "loading", VERDICT_MISSING,
			    "load the module at boot, before that is set",
			    "kernel.modules_disabled forbids loading modules");
	else if (why)
		doctor_note(
			doctor, "loading", VERDICT_WARNING,
			"sign xtrace.ko with the kernel's sign-file, and enrol the key with 'mokutil --import'",
			"%s, so only signed modules load", why);
	else
		doctor_note(doctor, "loading", VERDICT_OK, NULL,
			    "root may load unsigned modules");
}

static void note_not_loaded(struct doctor *doctor)
{
	struct utsname kernel;
	char *index __free = NULL;

	uname(&kernel);
	index = format("lib/modules/%s/modules.dep", kernel.release);
	if (doctor_file_has(doctor, index, "/xtrace.ko"))
		doctor_note(doctor, "module", VERDICT_MISSING,
			    "as root, run 'modprobe xtrace'",
			    "installed, but not loaded");
	else
		doctor_note(
			doctor, "module", VERDICT_MISSING,
			"install the kernel's headers, run 'make module', and as root 'insmod' the xtrace.ko that it builds",
			"not installed for Linux %s", kernel.release);
}

static const char *device_fix(int err)
{
	if (err == EACCES)
		return "run as root, or install xtrace's udev rule and join the group xtrace";
	if (err == ENOENT || err == EPERM)
		return "in a container, pass the device in (--device " XTRACE_DEVICE
		       "); elsewhere, mount devtmpfs on /dev";
	return "unload the module and load it again";
}

static bool check_device(struct doctor *doctor)
{
	int fd = openat(doctor->root, "." XTRACE_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0) {
		doctor_note(doctor, "device", VERDICT_MISSING,
			    device_fix(errno),
			    "cannot open " XTRACE_DEVICE ": %s",
			    strerror(errno));
		return false;
	}
	close(fd);
	doctor_note(doctor, "device", VERDICT_OK, NULL, XTRACE_DEVICE " opens");
	return true;
}

bool check_module(struct doctor *doctor)
{
	if (exists(doctor, "sys/module/xtrace") ||
	    exists(doctor, "." XTRACE_DEVICE)) {
		doctor_note(doctor, "module", VERDICT_OK, NULL, "loaded");
		return check_device(doctor);
	}
	note_not_loaded(doctor);
	check_loading(doctor);
	return false;
}
