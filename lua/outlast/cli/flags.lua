--- The flags of `run`, most of which `resume` and `policy show` take as well.
local tables = require "outlast.tables"

local flags = {}

-- A converter returns the value, or nil, and what it expects.

---@param least integer
---@return fun(word: string): integer?, string
local function whole(least)
  return function(word)
    local number = math.tointeger(tonumber(word:match "^%d+$"))
    return number and number >= least and number or nil, "a whole number from " .. least
  end
end

---@param word string
---@return number?, string
local function seconds(word)
  local number = tonumber(word) or 0
  return number >= 0.001 and number < math.huge and number or nil, "a number of seconds above 0"
end

---@param word string
---@return outlast.Shard?, string
local function shard(word)
  local index, count = word:match "^(%d+)/(%d+)$"
  index, count = math.tointeger(tonumber(index)) or 0, math.tointeger(tonumber(count)) or 0
  local valid = index >= 1 and index <= count
  return valid and { index = index, count = count } or nil, "I/N with I from 1 to N, such as 2/8"
end

---@param word string
---@return table?, string
local function assignment(word)
  local name, value = word:match "^([^=]+)=(.*)$"
  return name and { [name] = value }, "NAME=VALUE"
end

---@param name string
---@return table
local function removal(name)
  return { [name] = false }
end

---@param word string
---@return string?, string
local function gpu_list(word)
  local seen, valid = {}, true
  for token in (word .. ","):gmatch "%s*([^,]-)%s*," do
    local names_one = token:find "^%d+$" or token:upper():find "^GPU%-%x+$"
    valid = valid and names_one ~= nil and not seen[token]
    seen[token] = true
  end
  return valid and word or nil, "indices or UUIDs with commas between, each once, such as 0,2"
end

--- --env and --unset build one table, so the later of the two wins.
local function set_variable(arguments, _, variable)
  arguments.env = tables.overlay(arguments.env or {}, variable)
end

---@class outlast.FlagSpec
---@field [1] string the flag, and the name of its value if it takes one
---@field [2] string its help
---@field repeatable? boolean
---@field convert? function
---@field choices? string[]
---@field action? function

---@type outlast.FlagSpec
flags.only = {
  "--only WHICH",
  "A comma list of states, reasons, signal names, signatures, flaky, known or bad.",
}

--- These decide which tests a run is about, and so cannot change on a resume.
---@type outlast.FlagSpec[]
flags.selecting = {
  {
    "--select FILE",
    "Run only the IDs or files listed: text with # comments, or CSV with a test_name column.",
    repeatable = true,
  },
  { "--regex RE", "Run only the IDs in which this regular expression is found." },
  { "--shard I/N", "Run the Ith of N parts, by a fixed hash of the ID.", convert = shard },
}

---@type outlast.FlagSpec[]
flags.holding = {
  { "--exclude FILE", "Leave out the IDs or files listed. That is not bad.", repeatable = true },
  { "--defer FILE", "Set the IDs or files listed aside for later.", repeatable = true },
  { "--include-excluded", "Run excluded and quarantined tests too." },
  { "--include-deferred", "Run what an earlier launch deferred." },
  { "--collect-only", "Print the IDs that would run, and run none." },
}

---@type outlast.FlagSpec[]
flags.ordering = {
  {
    "--durations SOURCE",
    "Run long files first, and work out the ETA, by the times of an earlier run.",
    repeatable = true,
  },
}

---@type outlast.FlagSpec[]
local ENVIRONMENT = {
  { "--python PATH", "The interpreter that has pytest (python3 on PATH)." },
  { "--policy NAME|FILE", "Apply a policy; later ones win.", repeatable = true },
  {
    "--env K=V",
    "Set a variable for the tests.",
    repeatable = true,
    convert = assignment,
    action = set_variable,
  },
  {
    "--unset K",
    "Unset a variable for the tests.",
    repeatable = true,
    convert = removal,
    action = set_variable,
  },
}

---@type outlast.FlagSpec[]
local WORKERS = {
  {
    "--batch-mode file|shard|test",
    "Start a process for each file, shard or test (file).",
    choices = { "file", "shard", "test" },
  },
  { "--shard-size N", "Tests in a process, with --batch-mode shard (100).", convert = whole(1) },
  {
    "--start auto|cold",
    "Keep started processes standing by, or start each when it is needed (auto).",
    choices = { "auto", "cold" },
  },
}

---@type outlast.FlagSpec[]
local GPUS = {
  { "--num-gpus N", "Use the first N GPUs (all).", convert = whole(1) },
  { "--gpus LIST", "Use these GPUs, counted from 0 among the visible ones.", convert = gpu_list },
  { "--share-gpus", "Use a GPU even though other processes are using it." },
  { "--hip-library PATH", "The libamdhip64 to probe with (the one that the tests would load)." },
}

---@type outlast.FlagSpec[]
local WHERE = tables.join(
  { { "--jobs N", "Workers at a time, in total (one for each GPU, or 1).", convert = whole(1) } },
  GPUS,
  { { "--no-gpu", "Run on the CPU, and hide any AMD GPU from the tests." } }
)

---@type outlast.FlagSpec[]
flags.probing = tables.join(
  { { "--timeout S", "For the probe of one GPU (60).", convert = seconds } },
  GPUS,
  ENVIRONMENT
)

---@type outlast.FlagSpec[]
local LIMITS = {
  { "--retry-attempts N", "Retries of a bad test, in fresh processes (2).", convert = whole(0) },
  { "--per-test-timeout S", "For one attempt, with setup and teardown (300).", convert = seconds },
  {
    "--per-file-timeout S",
    "For the tests of one process; the rest go to another (43200).",
    convert = seconds,
  },
  { "--startup-timeout S", "For a worker to start and collect (600).", convert = seconds },
  { "--stop-on-failure", "Stop at the first test that is still bad after its retries." },
  { "--no-stop RULE", "Turn off a stop rule, such as aborts or timeouts.", repeatable = true },
}

--- Adds flags to a command.
---@param command table
---@param specs outlast.FlagSpec[]
---@return table ... argparse's options
function flags.add(command, specs)
  local options = {}
  for index, spec in ipairs(specs) do
    local name, value = spec[1]:match "^(%S+) ?(.*)$"
    local help = spec[2] .. (spec.repeatable and " Repeatable." or "")
    local option = value == "" and command:flag(name, help)
      or command:option(name, help):argname(value)
    option { choices = spec.choices, action = spec.action, count = spec.repeatable and "*" or nil }
    if spec.convert then
      option:convert(function(word)
        local converted, expected = spec.convert(word)
        return converted, ("%s takes %s, not '%s'"):format(name, expected, word)
      end)
    end
    options[index] = option
  end
  return table.unpack(options)
end

--- Adds the flags that make the top layer of the policy.
---@param command table
function flags.add_policy(command)
  command:group("How", flags.add(command, tables.join(ENVIRONMENT, WORKERS)))
  command:group("Where", flags.add(command, WHERE))
  command:group("Limits", flags.add(command, LIMITS))
end

return flags
