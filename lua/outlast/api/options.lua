--- Checks the options that are passed to the API. They are the commands' flags, with `_` for `-`.
local arms = require "outlast.model.arms"
local environment = require "outlast.util.environment"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

--- Options as a script passes them. A repeatable option can be a list or a single value.
---@class outlast.Given: outlast.Options
---@field targets? string|string[]
---@field pytest_args? string|string[]
---@field select? string|string[]
---@field exclude? string|string[]
---@field defer? string|string[]
---@field policy? string|string[]
---@field durations? string|string[]
---@field no_stop? string|string[]
---@field unset? string|string[]
---@field shard? string such as "2/8"

---@class outlast.GivenToRerun: outlast.Given, outlast.RerunOptions
---@field only string|string[]

---@class outlast.GivenToExperiment: outlast.Given, outlast.ExperimentOptions
---@field vary? string|string[]
---@field only? string|string[]

---@class outlast.GivenToBisect: outlast.Given, outlast.BisectOptions

---@class outlast.GivenToExplain: outlast.Given, outlast.ExplainOptions
---@field only? string|string[]
---@field node? string|string[]

---@class outlast.GivenToAudit: outlast.Given, outlast.AuditOptions

---@class outlast.GivenToPytorch: outlast.Given, outlast.PytorchOptions
---@field input_files? string|string[]

---@class outlast.GivenToSubmit: outlast.Given, outlast.SubmitOptions
---@field sbatch? string|string[]

---@class outlast.GivenToBundle: outlast.BundleOptions
---@field only? string|string[]
---@field node? string|string[]
---@field policy? string|string[]

--- Options that have no flag: on the command line they are positional, or implicit.
local PYTEST_ARGS = { "--pytest-args A", repeatable = true }
local TARGETS = { { "--targets T", repeatable = true }, PYTEST_ARGS, specs.adapter }
local COMMAND_LINE = { "--command WORD", repeatable = true }

local POLICY = tables.join(specs.how, specs.where, specs.limits, { COMMAND_LINE })
local RESUME = tables.join(specs.excluding, { specs.durations }, POLICY)
local START = tables.join(specs.output "DIR", specs.selecting, RESUME)

local SPECS = {
  probe = specs.probing,
  run = tables.join(TARGETS, START),
  resume = tables.join(RESUME, { specs.budget, specs.include_wedges }),
  rerun = tables.join({ specs.only, specs.until_settled, specs.directory }, START),
  experiment = tables.join(
    { { "--file FILE" }, { "--arms ARMS" } },
    TARGETS,
    specs.arms,
    specs.sampling,
    specs.for_trials(START)
  ),
  bisect = tables.join(specs.bisecting, specs.output "DIR", specs.for_trials(POLICY)),
  explain = tables.join(specs.explaining, specs.output "DIR", specs.for_trials(POLICY)),
  audit = tables.join(TARGETS, specs.auditing, specs.output "DIR", specs.for_trials(POLICY)),
  pytorch = tables.join(
    { specs.pytorch_path, { "--csv-file FILE" }, { "--input-files FILE", repeatable = true } },
    { PYTEST_ARGS },
    specs.pytorch_tests,
    specs.pytorch_log,
    RESUME
  ),
  submit = tables.join(TARGETS, specs.submitting, specs.for_cluster(START)),
  bundle = specs.bundling,
  read = specs.reading,
  list = tables.join({ specs.only }, specs.reading),
  merge = tables.join({ { "--out RUN" } }, specs.reading),
  report = tables.join(specs.reporting, specs.reading),
  history = specs.history,
  learn = specs.learning,
  compare = tables.join(specs.parity, specs.reading),
  diff = tables.join(specs.comparing, specs.reading),
}

local REQUIRED = { rerun = "only", bisect = "node", merge = "out", pytorch = "pytorch_path" }

---@param spec outlast.FlagSpec
---@param name string
---@param value any
---@return any
local function check_word(spec, name, value)
  if name == "shard" and type(value) == "table" then
    value = ("%s/%s"):format(value.index, value.count)
  elseif name == "from" and type(value) == "table" then
    value = value.folder
  elseif name == "only" and tables.is_string_list(value) then
    value = table.concat(value, ",")
  elseif type(value) == "number" then
    value = tostring(math.tointeger(value) or value)
  end
  if type(value) ~= "string" or value:find "\0" then
    failure.raise("%s takes %s, not a %s", name, spec[1]:match " (.*)", type(value))
  elseif spec.choices then
    expect.one_of(value, spec.choices, name)
  elseif spec.convert then
    local converted, expected = spec.convert(value)
    return converted or failure.raise("%s takes %s, not '%s'", name, expected, value)
  end
  return value
end

---@param spec outlast.FlagSpec
---@param name string
---@param value any
---@return any
local function check_value(spec, name, value)
  if name == "env" or name == "arms" then
    (name == "env" and environment or arms).check(value)
    return value
  elseif not spec[1]:find " " then
    return type(value) == "boolean" and value or failure.raise("%s takes true or false", name)
  elseif not spec.repeatable then
    return check_word(spec, name, value)
  end
  local list, checked = tables.listed(value), {}
  for index in pairs(list) do
    if math.type(index) ~= "integer" or index > #list then
      failure.raise("%s takes %s, or a list of them with no gaps", name, spec[1]:match " (.*)")
    end
    checked[index] = check_word(spec, name, list[index])
  end
  return checked
end

--- Returns a copy, in which each repeatable option is a list and `unset` is merged into `env`. An
--- option that is `false` is left out.
---@param command string
---@param given any
---@return table
return function(command, given)
  if given ~= nil and type(given) ~= "table" then
    failure.raise("outlast.%s takes a table of options, not a %s", command, type(given))
  end
  local by_name, checked = {}, {}
  for _, spec in ipairs(SPECS[command]) do
    by_name[spec[1]:match("^%-%-(%S+)"):gsub("-", "_")] = spec
  end
  for name, value in pairs(given or {}) do
    if type(name) ~= "string" then
      failure.raise("outlast.%s takes named options (name = value), not a list", command)
    end
    expect.one_of(name, tables.keys(by_name), "option of outlast." .. command)
    checked[name] = value and check_value(by_name[name], name, value) or nil
  end
  if REQUIRED[command] and not checked[REQUIRED[command]] then
    failure.raise("outlast.%s needs the option `%s`", command, REQUIRED[command])
  end
  checked.env, checked.unset =
    by_name.env and tables.overlay(checked.env or {}, table.unpack(checked.unset or {})), nil
  return checked
end
