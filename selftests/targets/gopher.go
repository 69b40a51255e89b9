// SPDX-License-Identifier: GPL-2.0-only

// A program whose stack grows, and so moves, under a traced function.
package main

//go:noinline
func tally(sum int) int {
	return sum + 1
}

//go:noinline
func dig(depth int) int {
	if depth == 0 {
		return 0
	}
	return tally(dig(depth - 1))
}

func main() {
	println(dig(5000))
}
