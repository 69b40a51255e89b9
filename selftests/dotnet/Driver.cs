// SPDX-License-Identifier: GPL-2.0-only
// Speaks the protocol of selftests/targets/serve.h. Tests trace Shop, not this.
using System;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;
using Shop;

static class Driver
{
	const int Threads = 8;

	static readonly Barrier turn = new Barrier(Threads + 1);
	static readonly object token = new object();
	static long round, roundSize, rounds;

	static void Must(bool condition)
	{
		if (!condition)
			Environment.FailFast("a wrong result");
	}

	static long Work(long count)
	{
		long sum = 0;

		for (long i = 0; i < count; i++)
			sum = Cart.Add(sum);
		return sum;
	}

	// Optimised from the start, with Cart.Add inlined.
	[MethodImpl(MethodImplOptions.AggressiveOptimization)]
	static long Inlined(long count)
	{
		long sum = 0;

		for (long i = 0; i < count; i++)
			sum = Cart.Add(sum);
		return sum;
	}

	[MethodImpl(MethodImplOptions.AggressiveOptimization)]
	static long Tiny(long count)
	{
		long sum = 0;

		for (long i = 0; i < count; i++)
			sum = Cart.Next(sum);
		return sum;
	}

	static long Holds(object box) => ((long[])box)[0];

	static long CheckShapes(long count)
	{
		for (long i = 0; i < count; i++) {
			Must(Shapes.Ints(i) == new Ints((int)i, (int)~i));
			Must(Shapes.Longs(i) == new Longs(i, ~i));
			Must(Shapes.Doubles(i) == new Doubles(i, i + .5));
			Must(Shapes.Floats(i) == new Floats(i, 1, 2, 3));
			Must(Shapes.LongDouble(i) == new LongDouble(i, i + .5));
			Must(Shapes.DoubleLong(i) == new DoubleLong(i + .5, i));
			Must(Shapes.Big(i) == new Big(i, ~i, -i));
			Must(Holds(Shapes.Reference(i)) == i);

			var first = Shapes.RefLong(i);
			var second = Shapes.LongRef(i);
			var both = Shapes.Refs(i);
			var mixed = Shapes.DoubleRef(i);

			Must(Holds(first.A) == i && first.B == ~i);
			Must(second.A == ~i && Holds(second.B) == i);
			Must(Holds(both.A) == i && Holds(both.B) == ~i);
			Must(mixed.A == i + .5 && Holds(mixed.B) == i);
			Must(Shapes.Eight(i, 2, 3, 4, 5, 6, 7, 8) == i + 87654320);
			Must(Shapes.Six(new[] { i }, 2, 3, 4, 5, 6) == i + 654320);
		}
		return count;
	}

	static void Forever(Action step)
	{
		new Thread(() => {
			for (;;) {
				step();
				Thread.Sleep(4);
			}
		}) { IsBackground = true }.Start();
	}

	static long Collect(long unused)
	{
		Forever(() => GC.Collect(2, GCCollectionMode.Forced, true, true));
		return 0;
	}

	// Threads that are always in Shapes, and on request in Cart.Add too.
	static long Crowd(long unused)
	{
		for (int i = 0; i < Threads; i++) {
			long done = 0;

			Forever(() => {
				CheckShapes(40);
				if (Interlocked.Read(ref round) == done)
					return;
				done++;
				Must(Work(roundSize) == roundSize);
				turn.SignalAndWait();
			});
		}
		return Threads;
	}

	static long Round(long size)
	{
		roundSize = size;
		Interlocked.Increment(ref round);
		turn.SignalAndWait();
		return ++rounds;
	}

	static long Repeat(long count, Func<long, long> action)
	{
		long sum = 0;

		for (long i = 0; i < count; i++)
			sum += action(i);
		return sum;
	}

	static long Names(long unused)
	{
		new Box<string>.Lid<int>().Open("", 1);
		new Box<long>.Lid<int>().Open(1, 1);
		Cart.Pick(token);
		Cart.Pick(1.5);
		Cart.Price(1);
		Cart.Price("", new int[0]);
		Cart.Größe();
		return 0;
	}

	static long Values(long unused)
	{
		new Cart().Put(-3, true, 2.5f, Size.Large, ulong.MaxValue, -0.25);
		Cart.Pack(1.5, new Longs(1, 2), 3);
		return 0;
	}

	// C# cannot say "tail.", so Tails.dll is made here: Even and Odd call each other.
	static Stream EmitTails()
	{
		var assembly = new PersistedAssemblyBuilder(new AssemblyName("Tails"),
							    typeof(object).Assembly);
		var type = assembly.DefineDynamicModule("Tails")
			.DefineType("Shop.Tails", TypeAttributes.Public);
		var methods = Array.ConvertAll(new[] { "Even", "Odd" }, name =>
			type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static,
					  typeof(long), new[] { typeof(long) }));
		var image = new MemoryStream();

		for (int i = 0; i < 2; i++) {
			var code = methods[i].GetILGenerator();
			var more = code.DefineLabel();

			code.Emit(OpCodes.Ldarg_0);
			code.Emit(OpCodes.Brtrue, more);
			code.Emit(OpCodes.Ldc_I8, 1L - i);
			code.Emit(OpCodes.Ret);
			code.MarkLabel(more);
			code.Emit(OpCodes.Ldarg_0);
			code.Emit(OpCodes.Ldc_I8, 1L);
			code.Emit(OpCodes.Sub);
			code.Emit(OpCodes.Tailcall);
			code.Emit(OpCodes.Call, methods[1 - i]);
			code.Emit(OpCodes.Ret);
		}
		type.CreateType();
		assembly.Save(image);
		image.Position = 0;
		return image;
	}

	[MethodImpl(MethodImplOptions.NoInlining)]
	static WeakReference CallTails(long count, out long result)
	{
		var context = new AssemblyLoadContext(null, true);

		result = (long)context.LoadFromStream(EmitTails()).GetType("Shop.Tails")
			.GetMethod("Even").Invoke(null, new object[] { count });
		context.Unload();
		return new WeakReference(context, true);
	}

	static long Tails(long count)
	{
		var context = CallTails(count, out long result);

		while (context.IsAlive) {
			GC.Collect();
			GC.WaitForPendingFinalizers();
		}
		return result;
	}

	[MethodImpl(MethodImplOptions.NoInlining)]
	public static bool CalledFromDriver() =>
		new StackFrame(1).GetMethod().DeclaringType == typeof(Driver);

	// A method with hooks is never inlined, and one that is inlined has no frame.
	[MethodImpl(MethodImplOptions.AggressiveOptimization)]
	static long HasHooks(long unused) => Cart.HasFrame() + unused;

	static long Rename(long number)
	{
		File.WriteAllText("/proc/self/comm", $"shop{number}");
		return number;
	}

	// How many methods have been compiled, rather than found precompiled.
	static long Compiled(long unused) => System.Runtime.JitInfo.GetCompiledMethodCount();

	static long Answer(string request, long number) => request switch {
		"own_pid" => Environment.ProcessId,
		"work" => Work(number),
		"inlined" => Inlined(number),
		"tiny" => Tiny(number),
		"loop" => Cart.Loop(number),
		"shapes" => CheckShapes(number),
		"collect" => Collect(number),
		"crowd" => Crowd(number),
		"round" => Round(number),
		"names" => Names(number),
		"values" => Values(number),
		"tails" => Tails(number),
		"has_hooks" => HasHooks(number),
		"rename" => Rename(number),
		"compiled" => Compiled(number),
		"throw" => Repeat(number, Faults.Catch),
		"async" => Repeat(number, i => Orders.PayAsync(i).Result),
		"native" => Repeat(number, Bridge.Cross),
		"framework" => Repeat(number, i => Version.Parse("1.2").Major),
		_ => throw new ArgumentException(request),
	};

	static void Main()
	{
		Console.WriteLine("ready");
		for (string line; (line = Console.ReadLine()) != null;) {
			string[] words = line.Split(' ');

			Console.WriteLine(Answer(words[0], long.Parse(words[1])));
		}
	}
}
