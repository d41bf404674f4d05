-- A GoogleTest binary. Only its closing summary is relied on, since ROCm's libraries replace the
-- printer that names each test.
local CHUNK_BYTES = 1 << 20

--- Looks inside the file, because a benchmark or a script in a folder must not be run to test it.
---@param path string
---@return boolean
local function has_googletest(path)
  local stream <close> = io.open(path, "rb")
  local text = stream and stream:read(4)
  if not stream or text ~= "\127ELF" then
    return false
  end
  for chunk in stream:lines(CHUNK_BYTES) do
    text = text:sub(-20) .. chunk
    if text:find("list_tests", 1, true) or text:find("libgtest", 1, true) then
      return true
    end
  end
  return false
end

--- A suite is "Name." at the start of a line, and its tests are indented below. Either may have a
--- comment, and the program may print lines of its own before them. A typed suite's name can have
--- any character, but a filter cannot have "-" or ":", so the wildcard "?" replaces them.
---@param output string
---@return string[]
local function cases_in(output)
  if output:find("This program contains tests written using Google Test", 1, true) then
    error("it printed GoogleTest's help, and no tests: is a --gtest flag misspelt?", 0)
  end
  local cases, suite = {}, nil
  for line in output:gmatch "[^\n]+" do
    local test = line:match "^  (%S+)$" or line:match "^  (%S+)  # "
    cases[#cases + 1] = suite and test and (suite .. test):gsub("[-:*]", "?")
    suite = line:match "^%S+%.$" or line:match "^(%S.-%.)  # TypeParam" or test and suite
  end
  return cases
end

--- Such as "Expected equality of these values: x Which is: 1 2 (a.cc:12)".
---@param output string
---@param word "Failure"|"Skipped"
---@return string?
local function first_report(output, word)
  local _, last = output:find(": " .. word .. "\n", 1, true)
  if not last then
    return nil
  end
  local place = output:sub(math.max(last - 200, 1), last):match("([^/\n]*): " .. word .. "\n$")
  local message = output:match("^(.-)\n[\n[]", last) or ""
  message = message:gsub("^\nFailed\n", ""):gsub("%s+", " "):match "^ ?(.-) ?$"
  return ("%s (%s)"):format(message ~= "" and message or word, place)
end

--- The summary counts a test as passed even if a global environment skipped all tests.
---@param ran outlast.Ran
---@param case string
---@return string? state
---@return string? message
local function verdict(ran, case)
  local output = ran.output
  local summary = output:match ".*%[==========%] %d+ tests? from [^\n]* ran(.*)"
  if not summary then
    return nil
  end
  local failed = summary:match "%[  FAILED  %] (%d+) test"
  if failed or ran.status ~= 0 then
    local report = first_report(output, "Failure")
    local in_test = failed ~= "0" and output:find("[  FAILED  ]", 1, true)
    return in_test and "failed" or report and "error", report
  elseif output:find("[       OK ]", 1, true) then
    return "passed"
  elseif summary:find("[  SKIPPED ]", 1, true) or output:find(": Skipped\n", 1, true) then
    return "skipped", first_report(output, "Skipped")
  elseif not summary:find("[  PASSED  ] 0 tests", 1, true) then
    return "passed"
  elseif ("." .. case):find "[./]DISABLED_" then
    return "skipped", "disabled"
  end
  return "error", "GoogleTest ran no test of this name; is GTEST_TOTAL_SHARDS set?"
end

---@type outlast.Adapter
return {
  accepts = has_googletest,
  list = { "{file}", "{arguments}", "--gtest_list_tests", "--gtest_color=no" },
  cases = cases_in,
  run = { "{file}", "{arguments}", "--gtest_filter={case}", "--gtest_color=no" },
  verdict = verdict,
  proof = "[  PASSED  ] 1 test",
  skip_text = ": Skipped",
}
