// SPDX-License-Identifier: GPL-2.0-only
/* Showing registers by a stored signature, whose form must never change. */
#include "ctl/binary/signature.h"
#include "selftests/lib/harness.h"

static struct {
	u64 size;
	u64 words[16];
} captured;

#define REGISTERS(count, ...)                                                 \
	(captured = (__typeof__(captured)){ 8UL * (count), { __VA_ARGS__ } }, \
	 (const struct event_data *)&captured)

#define NO_RESULT "A0:4:voidv"

#define EXPECT_SHOWN(text, parameters, ...)                                  \
	EXPECT_MADE(text,                                                    \
		    signature_arguments_text("x86_64", NO_RESULT parameters, \
					     REGISTERS(14, __VA_ARGS__)))

TEST(scalars_ignore_the_rest_of_their_register)
{
	EXPECT_SHOWN("n=-2", "1:n3:inti0,32;", 0x12345678fffffffe);
	EXPECT_SHOWN("n=254", "1:n2:u8u64,8;", 0, 0x12345678fffffffe);
	EXPECT_SHOWN("n=-9223372036854775808", "1:n4:longi0,64;", 1ULL << 63);
	EXPECT_SHOWN("b=false", "1:b4:boolb0,8;", 0xff00);
	EXPECT_SHOWN("c='\\x1b', d='\\''", "1:c0:c0,8;1:d0:c8,8;", 0x271b);
	EXPECT_SHOWN("w=-1", "1:w0:I0,128;", ~0ULL, ~0ULL);
	EXPECT_SHOWN("w=0x10000000000000002", "1:w0:U0,128;", 2, 1);
}

TEST(floats_take_the_fewest_digits)
{
	EXPECT_SHOWN("f=0.1", "1:f0:f0,32;", 0xffffffff3dcccccd);
	EXPECT_SHOWN("f=0.30000000000000004", "1:f0:f0,64;",
		     0x3fd3333333333334);
	EXPECT_SHOWN("f=-inf", "1:f0:f0,32;", 0xff800000);
	EXPECT_SHOWN("f=nan", "1:f0:f0,32;", 0x7fc00000);
}

TEST(an_enum_without_a_name_is_a_number)
{
	EXPECT_SHOWN("e=LAST", "1:e0:ei0,8;2:ON1;4:LAST255;)", 0xff);
	EXPECT_SHOWN("e=-2", "1:e0:ei0,8;2:ON1;4:LAST255;)", 0xfe);
}

TEST(names_stay_text)
{
	EXPECT_SHOWN("\\x1b[2J=1", "4:\033[2J0:u0,8;", 1);
}

TEST(a_logged_argument_is_the_one_in_the_first_register)
{
	EXPECT_MADE("..., n=7, ...",
		    signature_arguments_text(
			    "x86_64",
			    NO_RESULT "1:x0:f384,64;1:n0:i0,32;1:m0:i64,32;",
			    REGISTERS(1, 7)));
	EXPECT_MADE("0x7",
		    signature_arguments_text("x86_64", NULL, REGISTERS(1, 7)));
}

TEST(results)
{
	EXPECT_MADE("{a=1, b=2}",
		    signature_result_text("x86_64",
					  "A0:1:T{1:au0,8;1:bf128,32;)",
					  REGISTERS(4, 1, 0, 0x40000000)));
	EXPECT_MADE("<not captured>",
		    signature_result_text("x86_64", "A0:0:u256,8;",
					  REGISTERS(4, 1)));
	EXPECT_EQ(NULL,
		  signature_result_text("x86_64", NO_RESULT, REGISTERS(4, 1)));
}

TEST(a_scalar_may_take_two_narrow_registers)
{
	EXPECT_SHOWN("n=-4294967294", "1:n0:/i128,64;", 0, 0, 2, 0xffffffff);
	EXPECT_SHOWN("n=33", "1:n0:/u28,8;", 0x10000000, 2);
	EXPECT_MADE("<not captured>",
		    signature_result_text("arm", "A0:0:/u0,64;",
					  REGISTERS(1, 1)));
}

TEST(registers_are_named_as_on_the_machine_that_recorded)
{
	EXPECT_MADE("x0=0x1, x1=0x0, d3=0x4",
		    signature_result_text("aarch64", NULL,
					  REGISTERS(6, 1, 0, 0, 0, 0, 4)));
	EXPECT_MADE("r0=0x1, r1=0x0, r2=0x0, r3=0x4, d0=0x5",
		    signature_arguments_text("arm", NULL,
					     REGISTERS(12, 1, 0, 0, 4, 5)));
	EXPECT_MADE("0x1, 0x0, 0x0, 0x4",
		    signature_result_text("riscv64", NULL,
					  REGISTERS(4, 1, 0, 0, 4)));
}

TEST(a_malformed_signature_gives_registers)
{
	static const char *const signatures[] = {
		NULL,
		"",
		"B0:0:i0,32;",
		"A0:0:i0,0;",
		"A0:0:i0,65;",
		"A0:0:f0,16;",
		"A0:0:i99999999999999999999,8;",
		"A0:0:/i0,32;",
		"A0:0:/I0,128;",
		"A9:cut",
		"A0:0:{1:ai0,8;",
		"A0:0:[[[[[[[[[[[[[[[[[[[[i0,8;))))))))))))))))))))",
	};

	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		EXPECT_MADE("rax=0x1, rdx=0x0, xmm1=0x4",
			    signature_result_text("x86_64", signatures[i],
						  REGISTERS(4, 1, 0, 0, 4)));
		EXPECT_EQ(NULL, signature_result_json(signatures[i],
						      REGISTERS(4, 1)));
	}
}

TEST_HARNESS_MAIN
