// SPDX-License-Identifier: GPL-2.0-only
/* What selftests/dotnet/Shop.cs calls through P/Invoke. */

long native_relay(long (*callback)(long value), long value);

long native_relay(long (*callback)(long value), long value)
{
	return callback(value) + 1;
}
