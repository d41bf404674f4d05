--- The flags of `run`, most of which `resume` and `policy show` take as well.
local tables = require "outlast.tables"

local flags = {}

---@param flag string
---@param least integer
---@return fun(word: string): integer?, string?
local function whole(flag, least)
  return function(word)
    local number = word:match "^%d+$" and math.tointeger(tonumber(word))
    if number and number >= least then
      return number
    end
    return nil, ("%s takes a whole number from %d, not '%s'"):format(flag, least, word)
  end
end

---@param flag string
---@return fun(word: string): number?, string?
local function seconds(flag)
  return function(word)
    local number = tonumber(word)
    if number and number > 0 and number < math.huge then
      return number
    end
    return nil, ("%s takes a number of seconds above 0, not '%s'"):format(flag, word)
  end
end

---@param word string
---@return outlast.Shard?, string?
local function shard(word)
  local index, count = word:match "^(%d+)/(%d+)$"
  index, count = math.tointeger(tonumber(index)), math.tointeger(tonumber(count))
  if index and count and index >= 1 and index <= count then
    return { index = index, count = count }
  end
  return nil, ("--shard takes I/N with I from 1 to N, such as 2/8, not '%s'"):format(word)
end

---@param word string
---@return table?, string?
local function assignment(word)
  local name, value = word:match "^([^=]+)=(.*)$"
  return name and { [name] = value }, ("--env takes NAME=VALUE, not '%s'"):format(word)
end

---@param name string
---@return table
local function removal(name)
  return { [name] = false }
end

--- --env and --unset build one table, so the later of the two wins.
local function set_variable(arguments, _, variable)
  arguments.env = tables.overlay(arguments.env or {}, variable)
end

---@param command table
---@param name string
---@param argument string
---@param help string
---@return table option
local function option(command, name, argument, help)
  return command:option(name, help):argname(argument)
end

--- Those that decide which tests a run is about, and so cannot change on a resume.
---@param command table
---@return table[] options
function flags.selecting(command)
  return {
    option(
      command,
      "--select",
      "FILE",
      "Run only the IDs or files listed: plain text with # comments, or CSV with a test_name column. Repeatable."
    ):count "*",
    option(command, "--regex", "RE", "Run only the IDs in which this regular expression is found."),
    option(command, "--shard", "I/N", "Run the Ith of N parts, by a fixed hash of the ID."):convert(
      shard
    ),
  }
end

---@param command table
---@return table[] options
function flags.holding(command)
  return {
    option(
      command,
      "--exclude",
      "FILE",
      "Record the IDs or files listed as missed, which is not bad. Repeatable."
    ):count "*",
    option(command, "--defer", "FILE", "Set the IDs or files listed aside for later. Repeatable."):count "*",
    command:flag("--include-excluded", "Run excluded and quarantined tests too."),
    command:flag("--include-deferred", "Run what an earlier launch deferred."),
    command:flag("--collect-only", "Print the IDs that would run, and run none."),
  }
end

--- Those that make the top layer of the policy.
---@param command table
function flags.add_policy(command)
  local function count(name, least, help)
    return option(command, name, "N", help):convert(whole(name, least))
  end
  local function timeout(name, help)
    return option(command, name, "S", help):convert(seconds(name))
  end
  command:group(
    "How",
    option(command, "--python", "PATH", "The interpreter that has pytest (python3 on PATH)."),
    option(command, "--policy", "NAME|FILE", "Apply a policy. Repeatable; later ones win."):count "*",
    option(command, "--env", "K=V", "Set a variable for the tests. Repeatable.")
      :count("*")
      :convert(assignment)
      :action(set_variable),
    option(command, "--unset", "K", "Unset a variable for the tests. Repeatable.")
      :count("*")
      :convert(removal)
      :action(set_variable),
    command
      :option("--batch-mode", "One process for each file, shard or test, until one fails (file).")
      :choices { "file", "shard", "test" },
    count("--shard-size", 1, "Tests in a process, with --batch-mode shard (100)."),
    command
      :option("--start", "How workers start. Both ways start one when it is needed (auto).")
      :choices { "auto", "cold" },
    count("--jobs", 1, "Workers at a time (1)."),
    command:flag("--no-gpu", "Run without a GPU, even if a policy requires one.")
  )
  command:group(
    "Limits",
    count("--retry-attempts", 0, "Retries of a bad test, each in a fresh process (2)."),
    timeout("--per-test-timeout", "Seconds for one attempt, with its setup and teardown (300)."),
    timeout(
      "--per-file-timeout",
      "Seconds of tests for one process; the rest go to another (43200)."
    ),
    timeout("--startup-timeout", "Seconds for a worker to start and collect (600)."),
    command:flag("--stop-on-failure", "Stop at the first test that is still bad after its retries."),
    option(
      command,
      "--no-stop",
      "RULE",
      "Turn off a stop rule, such as aborts or timeouts. Repeatable."
    ):count "*"
  )
end

return flags
