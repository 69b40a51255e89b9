-- SPDX-License-Identifier: GPL-2.0-only
--
-- Counts and sorts words, with calls, errors and garbage on the way, and checks
-- its own results. Runs for ever, or for as many rounds as the argument says.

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

for round = 1, tonumber(arg[1]) or math.maxinteger do
	local distinct, total = rank_words(make_text())
	assert(distinct == 1009 and total == WORDS)
	assert(fibonacci(18) == 2584)
	assert(not pcall(error, "a longjmp"))
	if round % 10 == 1 then
		print("round " .. round .. " is right")
		io.stdout:flush()
	end
end
