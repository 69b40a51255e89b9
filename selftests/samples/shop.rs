// SPDX-License-Identifier: GPL-2.0-only
//! Answers each line "total NUMBER", as selftests/targets/serve.h would.

use std::hint::black_box;

mod cart {
    #[inline(never)]
    pub fn price(count: i64, each: f64) -> i64 {
        count * each as i64
    }

    #[inline(never)]
    pub fn total(count: i64) -> i64 {
        let each = super::black_box(5.0);

        price(count, each) + price(count + 1, each)
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let count = line.unwrap()["total ".len()..].parse().unwrap();

        println!("{}", cart::total(black_box(count)));
    }
}
