-- A GoogleTest binary. Only its closing summary is relied on, since ROCm's libraries replace the
-- printer that names each test.
local CHUNK_BYTES = 1 << 20

--- In a folder, a benchmark or a script must not be run to see what it is.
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
--- comment, and the program may print lines of its own before them.
---@param output string
---@return string[]
local function cases_in(output)
  local cases, suite = {}, nil
  for line in output:gmatch "[^\n]+" do
    local bare = line:match "^(.-)  # " or line
    local test = bare:match "^  (%S+)$"
    cases[#cases + 1] = suite and test and suite .. test
    suite = bare:match "^%S+%.$" or test and suite
  end
  return cases
end

--- Such as "a.cc:12: Expected equality of these values: x Which is: 1 2".
---@param output string
---@param word "Failure"|"Skipped"
---@return string?
local function first_report(output, word)
  local _, last = output:find(": " .. word .. "\n", 1, true)
  if not last then
    return nil
  end
  local place = output:sub(math.max(last - 200, 1), last):match("([^/\n]*): " .. word .. "\n$")
  local said = (output:sub(last, last + 1000) .. "\n\n"):match "^(.-)\n[\n[]"
  return (place .. ":" .. said:gsub("%s+", " ")):gsub("[: ]+$", "")
end

---@type outlast.Adapter
return {
  accepts = has_googletest,
  list = { "{file}", "{arguments}", "--gtest_list_tests", "--gtest_color=no" },
  cases = cases_in,
  run = { "{file}", "{arguments}", "--gtest_filter={case}", "--gtest_color=no" },
  proof = "[  PASSED  ] 1 test",
  verdict = function(ran, case)
    local function says(text)
      return ran.output:find(text, 1, true)
    end
    if says "[  FAILED  ]" and ran.status ~= 0 then
      local in_fixture = says "[  FAILED  ] 0 tests" -- of its suite, or the global one
      return in_fixture and "error" or "failed", (first_report(ran.output, "Failure"))
    elseif ran.status ~= 0 or not says "[  PASSED  ] 0 tests" then
      return nil
    elseif says "[  SKIPPED ] 1 test" then
      return "skipped", (first_report(ran.output, "Skipped"))
    elseif ("." .. case):find "[./]DISABLED_" then
      return "skipped", "disabled"
    end
    return "error", "GoogleTest ran no test of this name; is GTEST_TOTAL_SHARDS set?"
  end,
}
