--- Validates what a command asks to run, and compares that with the run in an existing folder.
local Folder = require "outlast.store.folder"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local file = require "outlast.core.file"
local flags = require "outlast.policy.flags"
local json = require "outlast.core.json"
local lists = require "outlast.store.lists"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local request = {}

--- Policy keys that are valid only in an experiment.
local DESIGN_KEYS = { "arms", "targets", "trials", "sample", "seed" }

--- On some file systems every file is executable, so only a binary or a shell script counts.
---@param path string
---@return boolean
local function is_program(path)
  local stream <close> = file.kind(path) == "file" and file.is_executable(path) and io.open(path)
    or nil
  return stream ~= nil and (path:find "%.sh$" ~= nil or stream:read(4) == "\127ELF")
end

---@param first outlast.RunRecord
---@param settings outlast.Settings
function request.check(first, settings)
  local design = features.kind_of(first).design
  for _, key in ipairs(DESIGN_KEYS) do
    local setting = settings.stack.settings[key]
    if setting and not (setting.removed or design) then
      local advice = "%s: `%s` is only for an experiment: give this file to `outlast experiment`"
      failure.raise(advice, setting.layer.place_of(setting.path), key)
    end
  end
  if first.only then
    return
  elseif #first.targets + (first.adapter and 0 or #first.select + #first.pytest_args) == 0 then
    local example = design and "experiment tests --vary K=0,1" or "run tests"
    failure.raise("nothing to run: name a test file or folder, such as `outlast %s`", example)
  end
  local directory = design and design.arms[1].directory or first.directory
  for _, target in ipairs(first.targets) do
    local path = target:match "^(.-)::"
    if path and file.kind(paths.absolute(path, directory)) ~= "file" then
      failure.raise("there is no file %s, which the target %s needs", path, target)
    elseif not first.adapter and is_program(paths.absolute(path or target, directory)) then
      local advice = "%s is a program, not a pytest file: add --adapter gtest, catch2 or "
        .. "command"
      failure.raise(advice, path or target)
    elseif (Folder.at(paths.absolute(target, directory)):first_record() or {}).event == "run" then
      local advice = "%s is a run folder, and holds no tests: see `outlast resume` and `rerun`"
      failure.raise(advice, target)
    end
  end
end

---@param options outlast.Options
---@return table<string, true>
local function selected_by(options)
  local selected = {}
  for _, name in ipairs(options.select or {}) do
    selected = tables.overlay(selected, tables.set(lists.read(name)))
  end
  return selected
end

--- A digest of the parts of a command that choose the tests and the kind of run.
---@param options outlast.Options
---@param extra table the extra options of a rerun, an experiment or a bisection
---@return string
function request.digest(options, extra)
  local selection = {
    targets = options.targets or {},
    pytest_args = options.pytest_args or {},
    select = selected_by(options),
    regex = options.regex,
    shard = options.shard,
  }
  return text.sha256(json.encode { selection, extra }):sub(1, 16)
end

--- --resume repeats the command line. Fails if the command differs from the one that started the
--- run.
---@param earlier outlast.Results
---@param options outlast.Options
---@param digest? string nil for the command `run`
function request.expect_same(earlier, options, digest)
  local run, frozen = earlier.run, {}
  local targets = paths.each_absolute(options.targets or {}, options.directory)
  local advice = "%s holds a run with other %s: use `outlast resume`, or choose another --out"
  if digest ~= run.request then
    failure.raise(advice, earlier.folder.name, "tests, arms or trials, or from another command")
  end
  if digest then
    return
  end
  for _, list in ipairs(run.select) do
    frozen = tables.overlay(frozen, tables.set(earlier.folder:read_frozen_list(list)))
  end
  local function compare(name, given, saved)
    if json.encode(given or false) ~= json.encode(saved or false) then
      failure.raise(advice, earlier.folder.name, name)
    end
  end
  compare("targets", targets, paths.each_absolute(run.targets, run.directory))
  compare("pytest arguments", options.pytest_args or {}, run.pytest_args)
  compare("--select lists", selected_by(options), frozen)
  compare("--regex", options.regex, run.regex)
  compare("--shard", options.shard, run.shard)
end

--- Whether the options would change any flag of the run's last launch.
---@param earlier outlast.Results
---@param options outlast.Options
---@return boolean
function request.has_other_flags(earlier, options)
  local before = flags.combine(earlier:last("launch").flags, {})
  local after = flags.combine(before, options)
  for name, value in pairs(after.env) do
    after.env[name] = value and environment.redact(name, value)
  end
  return json.encode(before) ~= json.encode(after)
end

return request
