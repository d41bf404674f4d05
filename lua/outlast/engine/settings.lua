--- Turns a launch's options, and those of the previous launch, into frozen records. Everything is
--- read and checked first, so that bad input changes nothing in a run folder.
local Durations = require "outlast.query.durations"
local adapters = require "outlast.policy.adapter"
local command = require "outlast.util.command"
local deadlines = require "outlast.model.deadlines"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local flags = require "outlast.policy.flags"
local host = require "outlast.gpu.host"
local journal = require "outlast.core.journal"
local json = require "outlast.core.json"
local lists = require "outlast.store.lists"
local machine = require "outlast.gpu.machine"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local policy_causes = require "outlast.policy.causes"
local policy_commands = require "outlast.policy.commands"
local quarantine = require "outlast.engine.quarantine"
local regex = require "outlast.core.regex"
local reproduction = require "outlast.query.reproduction"
local secrets = require "outlast.store.secrets"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local version = require "outlast.util.version"

--- A field without a comment is the flag of the same name.
---@class outlast.Options: outlast.Flags
---@field targets? string[]
---@field pytest_args? string[]
---@field adapter? string
---@field out? string
---@field resume? boolean
---@field select? string[]
---@field exclude? string[]
---@field defer? string[]
---@field regex? string
---@field shard? outlast.Shard
---@field include_excluded? boolean
---@field include_deferred? boolean
---@field allow_known? boolean
---@field collect_only? boolean
---@field policy? string[]
---@field durations? string[] sources
---@field command? string[] the command line, for the record
---@field started_by? { path: string, text: string } the Lua script of which this is a step
---@field has_next? fun(results: outlast.Results, status: integer, stop: table?): boolean whether
--- another launch follows at once, so that this launch prints no summary
---@field is_nested? boolean a feature runs it after another launch: it calls no hooks or features,
--- and makes no replays or reports
---@field dumps? { directory: string, bytes: integer } tests run there, with this core size limit
---@field take_collected? fun(nodes: string[]) with `collect_only`: gets the IDs instead of stdout
---@field directory? string where the tests run; the default is the working directory
---@field exact? boolean as in the run's record
---@field quarantined? string[] as in the run's record
---@field budget? number seconds, over all launches
---@field include_wedges? boolean
---@field once? boolean with `resume`: a complete run is not resumed

---@class outlast.Settings
---@field options outlast.Options
---@field stack outlast.Stack
---@field machine outlast.Machine
---@field quarantine? outlast.QuarantineFile
---@field durations? outlast.Durations
---@field private directory string
---@field private adapter? outlast.AdapterSource of a new run
---@field private has_adapter boolean
---@field private flags outlast.Flags
---@field design? outlast.Design as this command gave it, with its secrets
---@field package python { asked: string, path: string }
---@field private lists table<string, string[]> entries by file
---@field package previous? outlast.LaunchRecord
local Settings = {}
Settings.__index = Settings

--- A resume keeps the interpreter that the first launch found in PATH, even in another shell.
---@param self outlast.Settings
---@param asked string
---@param search? string the value of PATH
---@param directory string
---@return { asked: string, path: string }
local function find_python(self, asked, search, directory)
  local previous = self.previous
  local kept = previous and not self.options.python and previous.python.asked == asked
  local wanted = previous and kept and previous.python.path or asked
  local path = paths.program(wanted, search, directory)
  if not path then
    local advice =
      "cannot find the interpreter %s: give --python a program, such as VENV/bin/python"
    failure.raise(advice, wanted)
  end
  return { asked = asked, path = path }
end

---@param options outlast.Options
---@param earlier? outlast.RunEvents the run, if this is a resume or a rerun
---@return outlast.Settings
function Settings.read(options, earlier)
  secrets.learn_options(options)
  local previous = earlier and earlier:last "launch" --[[@as outlast.LaunchRecord?]]
  local directory = earlier and earlier.run.directory or options.directory or system.directory()
  if file.kind(directory) ~= "folder" then
    local advice = "the run's tests were in %s, which no longer exists: restore it, or add a link"
    failure.raise(advice, directory)
  end
  local frozen
  if earlier and previous then
    frozen = { architecture = previous.architecture }
    for index, copy in ipairs(previous.policies) do
      frozen[index] = tables.overlay(copy, { text = copy.text or earlier.folder:read_frozen(copy) })
    end
  end

  local self = setmetatable({ options = options, previous = previous, lists = {} }, Settings)
  self.directory, self.flags = directory, flags.combine(previous and previous.flags or {}, options)
  flags.restore_secrets(self.flags.env)
  local names = tables.join(options.select or {}, options.exclude or {}, options.defer or {})
  for _, path in ipairs(names) do
    self.lists[path] = self.lists[path] or lists.read(path)
  end
  if options.regex then
    failure.within("--regex", regex.compile, options.regex)
  end
  if (options.durations or {})[1] then
    self.durations = Durations.read(options.durations)
  elseif earlier and previous and previous.durations then
    self.durations = Durations.new(earlier.folder:read_frozen_list(previous.durations))
  end
  self.stack, self.machine = machine.load {
    policies = options.policy or {},
    flags = self.flags,
    frozen = frozen,
    previous = previous,
    chooses_gpus = options.gpus ~= nil,
    directory = directory,
    targets = function(policy)
      local given = (earlier and earlier.run or options).targets or {}
      local named = test_ids.suites_of(given[1] and given or tables.listed(policy.targets or {}))
      return paths.each_absolute(named, directory)
    end,
    python = function(policy, search)
      if earlier and earlier.run.adapter or not earlier and adapters.named(options, policy) then
        self.python = { asked = policy.python, path = policy.python }
        return nil
      end
      -- Each arm may have its own interpreter. The policy's interpreter then need not exist.
      local design = earlier and earlier.kind.design or options
      local baseline = (design.arms or policy.arms or {})[1] or {}
      local asked = baseline.python and paths.typed_program(baseline.python) or policy.python
      self.python = find_python(self, asked, search, directory)
      return self.python.path
    end,
  }
  self.quarantine = quarantine.read(self.stack)
  self.adapter = not earlier and adapters.find(options, self.stack) or nil
  self.has_adapter = (self.adapter or earlier and earlier.run.adapter) ~= nil
  if self.has_adapter and next(self.stack.policy.variants) then
    failure.raise "a policy's `variants` are for pytest, and not for an adapter"
  end
  return self
end

--- Freezes lists and adds them to `kept`. A list that is given again replaces its earlier copy.
---@private
---@param folder outlast.Folder
---@param kept? outlast.Frozen[]
---@param names? string[]
---@return outlast.Frozen[]
function Settings:freeze_lists(folder, kept, names)
  local by_id = {}
  for _, list in ipairs(kept or {}) do
    by_id[list.id] = list
  end
  for _, name in ipairs(names or {}) do
    local list = folder:freeze_list(name, self.lists[name])
    by_id[list.id] = list
  end
  return tables.map(tables.keys(by_id), function(id)
    return by_id[id]
  end)
end

---@param folder outlast.Folder
---@return outlast.RunRecord
function Settings:freeze_run(folder)
  local options = self.options
  return {
    event = "run",
    format = journal.format,
    masked = true,
    time = system.now(),
    directory = self.directory,
    targets = options.targets or {},
    pytest_args = options.pytest_args or {},
    seed = math.random(1 << 31),
    adapter = self.adapter and adapters.freeze(self.adapter, folder),
    select = self:freeze_lists(folder, {}, options.select),
    regex = options.regex,
    shard = options.shard,
    exact = options.exact,
    quarantined = options.quarantined and folder:freeze_list("quarantined", options.quarantined),
  }
end

--- Turns `first` into the record of a rerun. A rerun keeps the original run's targets and the
--- settings of its last launch. It drops the deferrals, since a rerun asks for those tests again,
--- and --allow-known, since a rerun of known failures asks whether they still fail.
---@param folder outlast.Folder
---@param first outlast.RunRecord from this command's flags
---@param inheritance outlast.Inheritance
function Settings:inherit(folder, first, inheritance)
  local origin, scope = inheritance.origin, inheritance.scope
  local earlier, run = origin.settings, origin.settings.run
  local function copy_of(list)
    local extension = list.file:match "%l+$"
    local frozen = folder:freeze(list.id, list.name, extension, earlier.folder:read_frozen(list))
    local copy = tables.overlay(list, frozen)
    copy.private = frozen.private
    return copy
  end
  local previous = self.previous or {}
  local exclude = tables.map(previous.exclude or {}, copy_of)
  if inheritance.excluded[1] then
    local name = origin.folder.name .. "/excluded"
    table.insert(exclude, folder:freeze_list(name, inheritance.excluded))
    exclude[#exclude].inherited = true
  end
  self.previous = tables.overlay(previous, { number = 0, defer = {}, exclude = exclude })
  self.previous.allow_known = nil
  if not (self.options.durations or {})[1] then
    self.durations = Durations.of(origin.verdicts, inheritance.nodes) or self.durations
  end
  -- pytest runs nothing if any target is missing. With --pyargs, targets need not be paths.
  local are_paths = not tables.set(run.pytest_args)["--pyargs"]
  first.targets = tables.without(scope.targets, function(target)
    return are_paths and not file.kind(paths.absolute(test_ids.suite_of(target), run.directory))
  end)
  first.pytest_args, first.seed, first.exact = run.pytest_args, run.seed, run.exact
  first.regex, first.shard = first.regex or scope.regex, first.shard or scope.shard
  first.adapter = run.adapter and copy_of(run.adapter)
  first.select = first.select[1] and first.select or tables.map(scope.select, copy_of)
  first.only = folder:freeze_list("only", inheritance.nodes)
  first.quarantined = folder:freeze_list("quarantined", inheritance.quarantined)
  first.root = (earlier:last "survey" or run).root
  first.rerun_of, first.earlier_commands = origin.folder.path, earlier:commands()
  first.which = not (self.options.select or {})[1] and inheritance.which or nil
  if origin.latest then
    local function folder_of(each)
      return each.folder
    end
    local latest_first = tables.join({ origin.latest }, origin.runs)
    first.merged_from = tables.unique(tables.map(latest_first, folder_of))
  elseif inheritance.which then
    first.earlier_runs = reproduction.of(origin.runs)
  end
end

--- No launch runs the copy, so its secrets are not saved.
---@param folder outlast.Folder
---@param script { path: string, text: string }
---@return outlast.Frozen
local function freeze_script(folder, script)
  return folder:freeze(script.path, script.path, "lua", mask.hide(script.text))
end

---@param folder outlast.Folder
---@return outlast.LaunchRecord
function Settings:freeze_launch(folder)
  local options, previous = self.options, self.previous or { number = 0 }
  local policy, policies, env = self.stack.policy, {}, json.object {}
  for index, source in ipairs(self.stack.sources) do
    policies[index] = folder:freeze(source.id, source.name, "lua", source.text)
    policies[index].detected = source.detected
  end
  for name, value in pairs(self.flags.env) do
    env[name] = value and environment.redact(name, value)
  end
  local commands = json.object {} -- JSON has no list with named fields, so each has `words`
  for name, spec in pairs(policy.bundle.commands) do
    commands[name] = command.check(spec)
  end
  local still_deferred = not options.include_deferred and previous.defer or {}
  local hardware = machine.describe(self.machine, self.stack)
  if not self.machine.absence and not hardware.gpus[1] then
    hardware.gpus = previous.gpus or {} -- this launch is refused, and the next needs the list
  end
  return tables.overlay(hardware, {
    event = "launch",
    number = previous.number + 1,
    time = system.now(),
    version = version,
    host = host.describe(self.machine),
    pid = system.process_id(),
    command = options.command and environment.redact_command(options.command),
    directory = options.command and system.directory(),
    started_by = options.started_by and freeze_script(folder, options.started_by),
    python = self.python,
    python_startup = policy_commands.python_startup(policy),
    script = policy.script and json.object(tables.overlay(policy.script)),
    modules = policy.script and next(policy.modules) and policy.modules,
    variants = next(policy.variants) and policy.variants,
    programs = self.has_adapter and next(policy.programs) and policy.programs or nil,
    flags = tables.overlay(self.flags, { env = env }),
    policies = policies,
    exclude = self:freeze_lists(folder, previous.exclude, options.exclude),
    defer = self:freeze_lists(folder, still_deferred, options.defer),
    durations = self.durations and folder:freeze_list("durations", self.durations.seconds),
    include_excluded = options.include_excluded or previous.include_excluded,
    include_deferred = options.include_deferred,
    allow_known = options.allow_known or previous.allow_known,
    environment = environment.for_record(self.machine.variables, policy.env),
    unset = environment.unset_by(policy.env),
    timeouts = policy.timeouts,
    deadlines = deadlines.of_policy(policy),
    bundle = tables.overlay(policy.bundle, { commands = commands }),
    signatures = tables.keys(policy.signatures),
    causes = next(policy.causes) and policy_causes.rules_of(policy.causes),
  })
end

return Settings
