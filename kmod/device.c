// SPDX-License-Identifier: GPL-2.0-only
/* /dev/xtrace: checks what the user passes, and hands it on. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/uaccess.h>

#include "kmod/kmod.h"

union request {
	struct xtrace_command header;
	struct xtrace_bind bind;
	struct xtrace_map_rings map_rings;
	struct xtrace_share_rings share_rings;
	struct xtrace_add_object add_object;
	struct xtrace_add_detours add_detours;
	struct xtrace_remove_object remove_object;
	struct xtrace_patch patch;
	struct xtrace_status status;
};

/* Each carries the size of its struct, none of which has grown so far. */
static const unsigned int commands[] = {
	XTRACE_IOC_BIND,	  XTRACE_IOC_MAP_RINGS, XTRACE_IOC_ADD_OBJECT,
	XTRACE_IOC_REMOVE_OBJECT, XTRACE_IOC_PATCH,	XTRACE_IOC_ARM,
	XTRACE_IOC_STATUS,	  XTRACE_IOC_DETACH,	XTRACE_IOC_ADD_DETOURS,
	XTRACE_IOC_SHARE_RINGS,
};

/* The command as we number it, whatever size the caller knows it by; or 0. */
static unsigned int find_command(unsigned int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!((commands[i] ^ number) & ~IOCSIZE_MASK))
			return commands[i];
	return 0;
}

/* The size that a command's struct had when it was first released. */
static u32 least_size(unsigned int command)
{
	if (command == XTRACE_IOC_MAP_RINGS)
		return offsetofend(struct xtrace_map_rings, map_size);
	return _IOC_SIZE(command);
}

static int copy_request(union request *request, unsigned int command,
			struct xtrace_command __user *from)
{
	u32 size, known_flags = 0;
	int err;

	if (get_user(size, &from->size))
		return -EFAULT;
	if (size < least_size(command))
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(request, _IOC_SIZE(command), from, size);
	if (err)
		return err;
	/* The caller may have changed it since. */
	request->header.size = size;

	if (command == XTRACE_IOC_ADD_OBJECT ||
	    command == XTRACE_IOC_ADD_DETOURS)
		known_flags = XTRACE_OBJECT_QUERY | XTRACE_OBJECT_REUSE;
	if (command == XTRACE_IOC_ADD_DETOURS && request->add_detours.reserved)
		return -EINVAL;
	if (command == XTRACE_IOC_REMOVE_OBJECT &&
	    request->remove_object.reserved)
		return -EINVAL;
	return request->header.flags & ~known_flags ? -EINVAL : 0;
}

static int run_on_target(struct xtrace_attachment *attachment,
			 unsigned int command, union request *request)
{
	switch (command) {
	case XTRACE_IOC_MAP_RINGS:
		return xtrace_map_rings(attachment, &request->map_rings);
	case XTRACE_IOC_SHARE_RINGS:
		return xtrace_share_rings(attachment, &request->share_rings);
	case XTRACE_IOC_ADD_OBJECT:
		return xtrace_add_object(attachment, &request->add_object);
	case XTRACE_IOC_ADD_DETOURS:
		return xtrace_add_detours(attachment, &request->add_detours);
	case XTRACE_IOC_PATCH:
		return xtrace_patch(attachment, &request->patch);
	case XTRACE_IOC_ARM:
		return xtrace_arm(attachment);
	default:
		return -ENOTTY;
	}
}

static int run_locked(struct xtrace_attachment *attachment,
		      unsigned int command, union request *request)
{
	int err;

	if (!test_bit(XTRACE_BOUND, &attachment->flags))
		return command == XTRACE_IOC_BIND ?
			       xtrace_bind(attachment, &request->bind) :
			       -ENOTCONN;
	if (command == XTRACE_IOC_STATUS) {
		xtrace_status(attachment, &request->status);
		return 0;
	}
	if (test_bit(XTRACE_DETACHING, &attachment->flags))
		return -ESHUTDOWN;
	if (command == XTRACE_IOC_BIND)
		return -EISCONN;
	if (command == XTRACE_IOC_REMOVE_OBJECT)
		return xtrace_remove_object(attachment,
					    request->remove_object.object);

	if (!mmget_not_zero(attachment->mm))
		return -ESRCH;
	err = run_on_target(attachment, command, request);
	mmput(attachment->mm);
	return err;
}

static int run(struct xtrace_attachment *attachment, unsigned int command,
	       union request *request)
{
	int err;

	if (command == XTRACE_IOC_ADD_OBJECT &&
	    request->header.flags & XTRACE_OBJECT_QUERY)
		return xtrace_query_object(&request->add_object);
	if (command == XTRACE_IOC_ADD_DETOURS &&
	    request->header.flags & XTRACE_OBJECT_QUERY)
		return xtrace_query_detours(&request->add_detours);
	if (command == XTRACE_IOC_DETACH)
		return test_bit(XTRACE_BOUND, &attachment->flags) ?
			       xtrace_detach(attachment) :
			       -ENOTCONN;

	if (mutex_lock_killable(&attachment->lock))
		return -EINTR;
	err = run_locked(attachment, command, request);
	mutex_unlock(&attachment->lock);
	return err;
}

static long device_ioctl(struct file *file, unsigned int number,
			 unsigned long argument)
{
	unsigned int command = find_command(number);
	void __user *user = (void __user *)argument;
	union request request;
	int err;

	if (!command)
		return -ENOTTY;
	err = copy_request(&request, command, user);
	if (err)
		return err;

	err = run(file->private_data, command, &request);
	/* EBUSY comes with the holder. */
	if ((!err || err == -EBUSY) && _IOC_DIR(command) & _IOC_READ &&
	    copy_to_user(user, &request,
			 min_t(u32, request.header.size, _IOC_SIZE(command))))
		return -EFAULT;
	return err;
}

static ssize_t device_read(struct file *file, char __user *to, size_t size,
			   loff_t *position)
{
	struct xtrace_attachment *attachment = file->private_data;
	struct xtrace_buffer *buffer = xtrace_buffer_of(attachment);

	if (!buffer)
		return -ENOBUFS;
	if (size < XTRACE_MIN_READ)
		return -EINVAL;

	for (;;) {
		/* Ask first: records may come just before the end. */
		bool over = xtrace_is_over(attachment);
		ssize_t done = xtrace_buffer_read(buffer, to, size);

		if (done || over)
			return done;
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (signal_pending(current) ||
		    wait_event_interruptible(attachment->readers,
					     xtrace_is_over(attachment) ||
					     xtrace_buffer_is_ready(buffer)))
			return -ERESTARTSYS;
	}
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct xtrace_attachment *attachment = file->private_data;
	struct xtrace_buffer *buffer;
	__poll_t events = 0;

	poll_wait(file, &attachment->readers, table);
	if (!test_bit_acquire(XTRACE_BOUND, &attachment->flags))
		return 0;

	if (xtrace_is_over(attachment))
		events = EPOLLHUP;
	buffer = xtrace_buffer_of(attachment);
	if (buffer && xtrace_buffer_holds(buffer, events ? 0 : buffer->watermark))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xtrace_buffer *buffer = xtrace_buffer_of(file->private_data);

	return buffer ? xtrace_buffer_mmap(buffer, vma) : -ENOBUFS;
}

static int device_open(struct inode *inode, struct file *file)
{
	file->private_data = xtrace_attachment_create();
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int device_release(struct inode *inode, struct file *file)
{
	xtrace_attachment_close(file->private_data);
	return 0;
}

static const struct file_operations device_ops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.read = device_read,
	.poll = device_poll,
	.mmap = device_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xtrace",
	.fops = &device_ops,
	.mode = 0600,
};

int __init xtrace_device_init(void)
{
	return misc_register(&device);
}

void xtrace_device_exit(void)
{
	misc_deregister(&device);
}
