--- What can only be had from the machine as a bundle is made: the output of the policy's commands,
--- and evidence that the launch could not save. It is kept in the run folder, so it is taken once,
--- goes wherever the folder is copied, and leaves the next bundle the same.
local HelperRunner = require "outlast.util.helper_runner"
local command = require "outlast.util.command"
local core = require "outlast.core.gpu"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local gather = require "outlast.features.bundle.gather"
local hosts = require "outlast.gpu.host"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local words = require "outlast.util.words"

local host = {}

local COMMAND_SECONDS = 30

--- A command that a wedged GPU holds outlives SIGKILL, and is not waited for long.
local PATIENCE = { terminate = 1, kill = 3 }

---@class outlast.HostFacts
---@field name string of its folder, within the run's
---@field evidence boolean
---@field commands table<string, outlast.CommandSpec>

--- Whether this process can see what the launch did not save: it was killed, it is still running,
--- or it was in a container and this is the host.
---@param folder outlast.Folder
---@param launch outlast.LaunchRecord
---@return boolean
local function sees_more(folder, launch)
  local _, names = failure.catch(file.list, folder:file "evidence")
  local has_own = tables.any(names or {}, function(name)
    return name:find("^" .. launch.number .. "%.") and not name:find "bundle"
  end)
  return not has_own
    or launch.host.name ~= system.host().name
    or launch.kernel_log ~= "readable" and not core.kernel_log_problem()
end

--- What is still to be taken here, if anything.
---@param results outlast.Results
---@param launch? outlast.LaunchRecord
---@param rules outlast.BundlePolicy
---@param where outlast.RunLocation
---@return outlast.HostFacts?
local function untaken(results, launch, rules, where)
  local evidence = launch ~= nil and where == "boot" and sees_more(results.folder, launch)
  local occasion = { system.host().name, results.whole_size, evidence, rules.commands }
  local digest = text.sha256(json.encode(occasion)):sub(1, 8)
  local name = ("evidence/%d.bundle-%s"):format(launch and launch.number or 0, digest)
  local is_wanted = (evidence or next(rules.commands)) and not file.kind(results.folder:file(name))
  return is_wanted and { name = name, evidence = evidence, commands = rules.commands } or nil
end

---@param helpers outlast.HelperRunner
---@param spec outlast.CommandSpec
---@param directory string
---@return outlast.CommandResult
local function run_command(helpers, spec, directory)
  local checked = command.check(spec)
  local rocm = (os.getenv "ROCM_PATH" or "/opt/rocm") .. "/bin"
  local search = ("%s:%s"):format(os.getenv "PATH" or "/usr/bin:/bin", rocm)
  checked.env = tables.overlay({ PATH = search }, checked.env or {})
  return command.run(helpers, checked, { timeout = COMMAND_SECONDS, directory = directory })
end

--- Makes the folder `path`, all at once.
---@param wanted outlast.HostFacts
---@param path string
---@param directory string for the commands
---@param mask outlast.Mask
local function take(wanted, path, directory, mask)
  local draft = ("%s.%d.part"):format(path, system.process_id())
  local _ <close> = failure.finally(file.remove, draft)
  local taken = { time = system.now(), host = system.host().name, problems = json.object {} }
  file.make_folder(draft)
  HelperRunner.run_task(PATIENCE, function(helpers)
    taken.problems.evidence = wanted.evidence and hosts.save_evidence(helpers, draft) or nil
    helpers:each(tables.keys(wanted.commands), function(name)
      local spec = wanted.commands[name]
      local result = run_command(helpers, spec, file.kind(directory) and directory or "/")
      local heading = "$ " .. words.command(command.check(spec).words) .. "\n"
      taken.problems[name] = result.problem and mask:apply(result.problem)
      if result.status ~= 127 then
        file.write(("%s/command-%s.txt"):format(draft, name), mask:apply(heading .. result.output))
      end
    end)
  end)
  file.write(draft .. "/taken.json", json.encode(taken, true))
  os.rename(draft, path) -- in vain only if another bundle has just taken the same
end

--- Takes what is missing. If the run's folder cannot be written, that goes into the bundle from a
--- folder beside it, which the caller removes.
---@param bundling outlast.Bundling
---@param options outlast.BundleOptions
---@return string? spare
function host.gather(bundling, options)
  local folder, launch = bundling.original.folder, bundling.launch
  local wanted = untaken(bundling.original, launch, bundling.rules, bundling.where)
  if not wanted then
    return nil
  elseif options.dry_run then
    local what = tables.keys(wanted.commands)
    what[#what + 1] = wanted.evidence and "the host's evidence" or nil
    bundling.contents:leave_out(wanted.name, "a dry run does not take " .. table.concat(what, ", "))
    return nil
  end
  local directory = launch and launch.run.directory or "/"
  local problem = failure.catch(take, wanted, folder:file(wanted.name), directory, bundling.mask)
  if not problem then
    return nil
  elseif not problem.errno then
    error(problem)
  end
  local spare = paths.absolute(("%s.%d.evidence"):format(options.out, system.process_id()))
  take(wanted, spare, directory, bundling.mask)
  gather.evidence(bundling.contents, wanted.name, spare, spare)
  return spare
end

--- Notes the run's commands, if nothing ran them while that could be done.
---@param bundling outlast.Bundling
function host.note_untaken(bundling)
  local asked = bundling.launch and bundling.launch.bundle or {}
  local is_settled = bundling.where == "boot"
    or tables.any(bundling.contents.items, function(item)
      return item.name:find "/taken%.json$"
    end)
  for name in tables.sorted(not is_settled and asked.commands or {}) do
    local reason = "this is not the machine that the run was on, or it has been rebooted"
    bundling.contents:leave_out(("command-%s.txt"):format(name), reason)
  end
end

return host
