--- `outlast script`.
local DESCRIPTION = [[
Runs a Lua script that has `require "outlast"`: probe, run, resume, rerun, experiment, bisect,
merge, report, diff, bundle, and commands with deadlines. Run again after an interruption or a
reboot, it skips the steps that are done and resumes the one that is open.]]

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("script"):summary "Run a campaign that is written in Lua."
  command:description(DESCRIPTION)
  command:usage "Usage: outlast script [--steps FILE] [--fresh] FILE.lua [ARG...]"
  command:argument("path", "The script. All that follows it is its own."):argname "FILE.lua"
  command
    :option("--steps", "Where to note the steps that are done (outlast-NAME-HASH.steps).")
    :argname "FILE"
  command:flag("--fresh", "Forget those notes. Finished run folders still count as done.")
  return {
    script = function(arguments)
      return require "outlast.api.script"(arguments.path, arguments.arguments or {}, arguments)
    end,
  }
end
