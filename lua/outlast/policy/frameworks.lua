--- GoogleTest and Catch2: recognising their programs, and the arguments and variables that those
--- programs get. src/native/ adds the flags for listing and running.
local tables = require "outlast.util.tables"

local frameworks = {}

frameworks.NAMES = { "gtest", "catch2", "ctest" }

local CHUNK_BYTES, LONGEST_SIGN = 1 << 20, 32

--- The same in every run, so that two runs have the same cases.
local SEED = "1"

local SIGNS = {
  { "list-test-names-only", "catch2-v2" },
  { "Catch2TestRun", "catch2" },
  { "libCatch2", "catch2" },
  { "gtest_list_tests", "gtest" },
  { "libgtest", "gtest" },
}

--- Each of these would drop, repeat or reorder cases, or hide how they ended.
frameworks.UNSET = {
  "GTEST_FILTER", "GTEST_FLAGFILE", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX",
  "GTEST_SHARD_STATUS_FILE", "GTEST_FAIL_FAST", "GTEST_REPEAT", "GTEST_SHUFFLE", "GTEST_OUTPUT",
  "GTEST_STREAM_RESULT_TO", "TEST_PREMATURE_EXIT_FILE", "TESTBRIDGE_TEST_ONLY",
  "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX",
  "TEST_SHARD_STATUS_FILE", "XML_OUTPUT_FILE",
}

--- Flags that outlast sets itself, or that would end a process early.
local DROPPED = {
  gtest = tables.set {
    "--gtest_fail_fast", "--gtest_repeat", "--gtest_shuffle", "--gtest_output",
    "--gtest_stream_result_to", "--gtest_list_tests",
  },
  catch2 = tables.set {
    "-r", "--reporter", "-o", "--out", "--order", "-a", "--abort", "-x", "--abortx",
  },
}

--- Flags that choose cases, and so are only for the listing.
local SELECTING = {
  gtest = tables.set { "--gtest_filter" },
  catch2 = tables.set { "-f", "--input-file", "--shard-count", "--shard-index" },
}

local REPORTING = tables.set { "--gtest_output", "-o", "--out", "-r", "--reporter" }

local CATCH2_SWITCHES = tables.set {
  "-s", "--success", "-b", "--break", "-e", "--nothrow", "-i", "--invisibles", "-a", "--abort",
  "-#", "--filenames-as-tags", "--skip-benchmarks", "--benchmark-no-analysis",
  "--allow-running-no-tests",
}

--- Looks inside the file, because a benchmark or a script in a folder must not be run to test it.
---@param path string
---@return "gtest"|"catch2"|"catch2-v2"?
function frameworks.detect(path)
  local stream <close> = io.open(path, "rb")
  local text = stream and stream:read(4)
  if not stream or text ~= "\127ELF" then
    return nil
  end
  for chunk in stream:lines(CHUNK_BYTES) do
    text = text:sub(-LONGEST_SIGN) .. chunk
    for _, sign in ipairs(SIGNS) do
      if text:find(sign[1], 1, true) then
        return sign[2]
      end
    end
  end
  return nil
end

---@param framework string
---@return "gtest"|"catch2"
local function family_of(framework)
  return framework == "gtest" and "gtest" or "catch2"
end

--- Splits arguments into flags with their values, and other words.
---@param framework string
---@param arguments string[]
---@return { flag: string?, [integer]: string }[]
local function parse(framework, arguments)
  local parts, awaits_value = {}, false
  for _, word in ipairs(arguments) do
    local flag = word:match "^%-[^=]+"
    if awaits_value and not flag then
      table.insert(parts[#parts], word)
    else
      parts[#parts + 1] = { word, flag = flag }
    end
    awaits_value = framework ~= "gtest" and flag == word and not CATCH2_SWITCHES[word]
  end
  return parts
end

--- The names or patterns with which these arguments choose cases.
---@param framework string
---@param arguments string[]
---@return string[]
function frameworks.filters(framework, arguments)
  return tables.map(parse(framework, arguments), function(part)
    if framework == "gtest" then
      return part[1]:match "^%-%-gtest_filter=(.*)"
    end
    return not part.flag and part[1] or nil
  end)
end

--- Whether these arguments ask for a report file, which is not written when outlast runs the cases.
---@param framework string
---@param arguments string[]
---@return boolean
function frameworks.has_report(framework, arguments)
  return tables.any(parse(framework, arguments), function(part)
    return REPORTING[part.flag]
  end)
end

--- The arguments with which a program is listed, or run on cases that outlast chooses.
---@param framework string
---@param given string[]
---@param is_listing boolean
---@return string[]
function frameworks.arguments(framework, given, is_listing)
  local family, kept, has_seed = family_of(framework), {}, false
  local seed_flag = family == "gtest" and "--gtest_random_seed" or "--rng-seed"
  for _, part in ipairs(parse(framework, given)) do
    local selects = SELECTING[family][part.flag] or family == "catch2" and not part.flag
    if not DROPPED[family][part.flag] and (is_listing or not selects) then
      table.move(part, 1, #part, #kept + 1, kept)
    end
    has_seed = has_seed or part.flag == seed_flag
  end
  local seed = family == "gtest" and { seed_flag .. "=" .. SEED } or { seed_flag, SEED }
  return tables.join(kept, has_seed and {} or seed)
end

---@param arguments string[]
---@param variables table<string, string>
---@return boolean
function frameworks.runs_disabled(arguments, variables)
  local value = variables.GTEST_ALSO_RUN_DISABLED_TESTS
  local is_on = value ~= nil and value ~= "0"
  for _, word in ipairs(arguments) do
    value = word:match "^%-%-gtest_also_run_disabled_tests=?(.*)"
    if value then
      is_on = not value:find "^[0fF]"
    end
  end
  return is_on
end

---@param variables table<string, string>
---@return table<string, string> # a copy without frameworks.UNSET
function frameworks.clean(variables)
  return tables.omit(variables, frameworks.UNSET)
end

--- The arguments that run these cases in one process, without outlast.
---@param framework string
---@param given string[] the user's
---@param cases string[]
---@return string[]
function frameworks.standalone(framework, given, cases)
  local start = frameworks.arguments(framework, given, false)
  if framework == "gtest" then
    return tables.join(start, { "--gtest_filter=" .. table.concat(cases, ":") })
  end
  local escaped = tables.map(cases, function(case)
    return (case:gsub('[][\\",~*]', "\\%0"):gsub("^%-", "\\-"))
  end)
  return tables.join(start, { "--order", "decl", table.concat(escaped, ",") })
end

return frameworks
