-- SPDX-License-Identifier: GPL-2.0-only
--
-- Counts and sorts words, with calls, errors and garbage on the way, and checks
-- its own results. Runs for ever, or for as many rounds as the argument says.
-- With "serve" it takes requests, as selftests/targets/serve.h has them.

local WORDS = 5000

local function fibonacci(n)
	return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local function make_text()
	local words = {}
	for i = 1, WORDS do
		words[i] = string.format("w%x", i * 7919 % 1009)
	end
	return table.concat(words, " ")
end

local function rank_words(text)
	local counts, ranked, total = {}, {}, 0
	for word in text:gmatch("%w+") do
		counts[word] = (counts[word] or 0) + 1
		total = total + 1
	end
	for word in pairs(counts) do
		ranked[#ranked + 1] = word
	end
	table.sort(ranked, function(a, b)
		return counts[a] > counts[b] or counts[a] == counts[b] and a < b
	end)
	return #ranked, total
end

local function do_round()
	local distinct, total = rank_words(make_text())
	assert(distinct == 1009 and total == WORDS)
	assert(fibonacci(18) == 2584)
	assert(not pcall(error, "a longjmp"))
end

local requests = {}

function requests.own_pid()
	return io.open("/proc/self/stat"):read("n")
end

function requests.work(rounds)
	for _ = 1, rounds do
		do_round()
	end
	return rounds
end

io.stdout:setvbuf("line")
if arg[1] == "serve" then
	print("ready")
	for line in io.lines() do
		local name, number = line:match("(%S+) (%d+)")
		print(requests[name](tonumber(number)))
	end
	return
end

for round = 1, tonumber(arg[1]) or math.maxinteger do
	do_round()
	if round % 10 == 1 then
		print("round " .. round .. " is right")
	end
end
