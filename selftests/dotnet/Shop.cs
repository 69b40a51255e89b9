// SPDX-License-Identifier: GPL-2.0-only
// The methods that the tests trace.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

record struct Ints(int A, int B);
record struct Longs(long A, long B);
record struct Doubles(double A, double B);
record struct Floats(float A, float B, float C, float D);
record struct LongDouble(long A, double B);
record struct DoubleLong(double A, long B);
record struct Big(long A, long B, long C);
record struct RefLong(object A, long B);
record struct Refs(object A, object B);
record struct DoubleRef(double A, object B);

// The runtime would otherwise put the reference first, and so in rax.
[StructLayout(LayoutKind.Explicit)]
struct LongRef
{
	[FieldOffset(0)] public long A;
	[FieldOffset(8)] public object B;
}

namespace Shop
{
	enum Size : short { Small, Large = 7 }

	class Cart
	{
		public static long Add(long sum) => sum + 1;

		[MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
		public static long Next(long sum) => sum + 1;

		[MethodImpl(MethodImplOptions.AggressiveInlining)]
		public static long HasFrame() => Driver.CalledFromDriver() ? 0 : 1;

		// Long enough to be replaced on the stack.
		public static long Loop(long count)
		{
			long sum = 0;

			for (long i = 0; i < count; i++)
				sum = Add(sum);
			return sum;
		}

		public static T Pick<T>(T item) => item;
		public static int Price(int item) => item;
		public static int Price(string name, int[] items) => 0;
		public static void Größe() { }

		public double Put(int count, bool gift, float weight, Size size, ulong id,
				  double price) => count * price;
		public static int Pack(double weight, Longs pair, int count) => -count;
	}

	class Box<T>
	{
		public class Lid<U>
		{
			public void Open(T item, U key) { }
		}
	}

	static class Shapes
	{
		public static Ints Ints(long i) => new((int)i, (int)~i);
		public static Longs Longs(long i) => new(i, ~i);
		public static Doubles Doubles(long i) => new(i, i + .5);
		public static Floats Floats(long i) => new(i, 1, 2, 3);
		public static LongDouble LongDouble(long i) => new(i, i + .5);
		public static DoubleLong DoubleLong(long i) => new(i + .5, i);
		public static Big Big(long i) => new(i, ~i, -i);
		public static object Reference(long i) => new[] { i };
		public static RefLong RefLong(long i) => new(new[] { i }, ~i);
		public static LongRef LongRef(long i) => new() { A = ~i, B = new[] { i } };
		public static Refs Refs(long i) => new(new[] { i }, new[] { ~i });
		public static DoubleRef DoubleRef(long i) => new(i + .5, new[] { i });

		public static double Eight(double a, double b, double c, double d,
					   double e, double f, double g, double h) =>
			a + 1e1 * b + 1e2 * c + 1e3 * d + 1e4 * e + 1e5 * f + 1e6 * g + 1e7 * h;

		public static long Six(long[] a, long b, long c, long d, long e, long f) =>
			a[0] + 10 * b + 100 * c + 1000 * d + 10000 * e + 100000 * f;
	}

	static class Faults
	{
		static long Throw() => throw new InvalidOperationException();
		static long Pass() => Throw() + 1;
		static long Recover() => 1;

		public static long Catch(long unused)
		{
			try {
				return Pass();
			} catch (InvalidOperationException) {
				return Recover();
			}
		}
	}

	static class Orders
	{
		public static async Task<long> PayAsync(long amount)
		{
			await Task.Yield();
			await Task.Yield();
			return amount;
		}
	}

	static unsafe class Bridge
	{
		[DllImport("libbridge.so")]
		static extern long native_relay(delegate* unmanaged<long, long> callback, long value);

		[UnmanagedCallersOnly]
		static long Back(long value) => 1;

		public static long Cross(long value) => native_relay(&Back, value);
	}
}
