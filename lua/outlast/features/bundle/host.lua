--- Collects host data while a bundle is made: the output of the policy's commands, and evidence
--- that the launch could not save. The data is kept in the run folder. So it is collected once, is
--- copied with the folder, and is the same in the next bundle.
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

--- A command that is stuck on a hung GPU survives SIGKILL, so the waits are short.
local GRACE_SECONDS = { terminate = 1, kill = 3 }

---@class outlast.HostFacts
---@field name string of its folder, relative to the run folder
---@field evidence boolean
---@field commands table<string, outlast.CommandSpec>

--- Whether this process can see evidence that the launch did not save: because the launch was
--- killed or is still running, or because it was in a container and this process is on the host.
---@param folder outlast.Folder
---@param launch outlast.LaunchRecord
---@return boolean
local function has_more_evidence(folder, launch)
  local _, names = failure.catch(file.list, folder:file "evidence")
  local has_own = tables.any(names or {}, function(name)
    return name:find("^" .. launch.number .. "%.") and not name:find "bundle"
  end)
  return not has_own
    or launch.host.name ~= system.host().name
    or launch.kernel_log ~= "readable" and not core.kernel_log_problem()
end

--- The data that has not been collected on this host yet, if any.
---@param results outlast.Results
---@param launch? outlast.LaunchRecord
---@param rules outlast.BundlePolicy
---@param where outlast.RunLocation
---@return outlast.HostFacts?
local function missing_facts(results, launch, rules, where)
  local evidence = launch ~= nil and where == "boot" and has_more_evidence(results.folder, launch)
  local identity = { system.host().name, results.whole_size, evidence, rules.commands }
  local digest = text.sha256(json.encode(identity)):sub(1, 8)
  local name = ("evidence/%d.bundle-%s"):format(launch and launch.number or 0, digest)
  local is_wanted = (evidence or next(rules.commands)) and not file.kind(results.folder:file(name))
  return is_wanted and { name = name, evidence = evidence, commands = rules.commands } or nil
end

--- Collects the data into the folder `path`, which appears atomically.
---@param wanted outlast.HostFacts
---@param path string
---@param directory string for the commands
---@param mask outlast.Mask
local function collect(wanted, path, directory, mask)
  local part = ("%s.%d.part"):format(path, system.process_id())
  local _ <close> = failure.finally(file.remove, part)
  local taken = { time = system.now(), host = system.host().name, problems = json.object {} }
  local rocm = (os.getenv "ROCM_PATH" or "/opt/rocm") .. "/bin"
  local search = ("%s:%s"):format(os.getenv "PATH" or "/usr/bin:/bin", rocm)
  local usual = { timeout = COMMAND_SECONDS, directory = file.kind(directory) and directory or "/" }
  file.make_folder(part)
  HelperRunner.run_task(GRACE_SECONDS, function(helpers)
    taken.problems.evidence = wanted.evidence and hosts.save_evidence(helpers, part) or nil
    helpers:each(tables.keys(wanted.commands), function(name)
      local checked = command.check(wanted.commands[name])
      checked.env = tables.overlay({ PATH = search }, checked.env or {})
      local result = command.run(helpers, checked, usual)
      local heading = "$ " .. words.command(checked.words) .. "\n"
      taken.problems[name] = result.problem and mask:apply(result.problem)
      if result.status ~= command.CANNOT_RUN then
        file.write(("%s/command-%s.txt"):format(part, name), mask:apply(heading .. result.output))
      end
    end)
  end)
  file.write(part .. "/taken.json", json.encode(taken, true))
  os.rename(part, path) -- fails only if another bundle has just collected the same data
end

--- Collects the missing data. If the run folder cannot be written, this uses a temporary folder
--- next to the bundle, which the caller must remove.
---@param bundling outlast.Bundling
---@param options outlast.BundleOptions
---@return string? temporary
function host.gather(bundling, options)
  local folder, launch = bundling.original.folder, bundling.launch
  local wanted = missing_facts(bundling.original, launch, bundling.rules, bundling.where)
  if not wanted then
    return nil
  elseif options.dry_run then
    local what = tables.keys(wanted.commands)
    what[#what + 1] = wanted.evidence and "the host's evidence" or nil
    bundling.contents:leave_out(wanted.name, "a dry run does not take " .. table.concat(what, ", "))
    return nil
  end
  local directory = launch and launch.run.directory or "/"
  local problem = failure.catch(collect, wanted, folder:file(wanted.name), directory, bundling.mask)
  if not problem then
    return nil
  elseif not problem.errno then
    error(problem)
  end
  local temporary = paths.absolute(("%s.%d.evidence"):format(options.out, system.process_id()))
  collect(wanted, temporary, directory, bundling.mask)
  gather.evidence(bundling.contents, wanted.name, temporary, temporary)
  return temporary
end

--- Records the run's commands as left out, if they never ran and now cannot.
---@param bundling outlast.Bundling
function host.note_missing(bundling)
  local asked = bundling.launch and bundling.launch.bundle or {}
  local were_run = bundling.where == "boot"
    or tables.any(bundling.contents.items, function(item)
      return item.name:find "/taken%.json$"
    end)
  for name in tables.sorted(not were_run and asked.commands or {}) do
    local reason = "this is not the machine that the run was on, or it has been rebooted"
    bundling.contents:leave_out(("command-%s.txt"):format(name), reason)
  end
end

return host
