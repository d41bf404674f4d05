--- `outlast bundle`.
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local phrases = require "outlast.text.phrases"
local specs = require "outlast.api.specs"
local words = require "outlast.util.words"

local USAGE = [[
Usage: outlast bundle RUN [--only WHICH] [--node ID] --out FILE [flags]
       outlast bundle --verify FILE]]

local DESCRIPTION = [[
Packs what an engineer needs to reproduce a run's failures: a README, repro.sh, the journal, the
output and the host's evidence. Secrets are hidden, and stray core dumps are left out.]]

local EXAMPLES = [[
Examples:
   outlast bundle runs/first --only SIGABRT --image rocm/pytorch:latest --out aborts.tar.zst
   outlast bundle runs/first --dry-run
   outlast bundle --verify aborts.tar.zst]]

---@param path string
---@return integer status
local function verify(path)
  local found = outlast.verify(path)
  for _, problem in ipairs(found.problems) do
    io.stdout:write(words.line(problem), "\n")
  end
  local verdict = found.ok
      and ("matches its manifest of %s"):format(words.count(found.files, "file"))
    or "does not match its manifest"
  console.write(words.line(path .. " " .. verdict) .. "\n")
  return found.ok and failure.status.ok or failure.status.bad
end

---@param bundle outlast.Bundle
local function list(bundle)
  local rows = {}
  for _, listed in ipairs(bundle.files) do
    local cut = listed.cut and "cut from " .. words.bytes(listed.cut.from_bytes)
    rows[#rows + 1] = { words.bytes(listed.bytes), listed.path, cut }
  end
  for _, omission in ipairs(bundle.left_out) do
    local size = omission.bytes and (" (%s)"):format(words.bytes(omission.bytes)) or ""
    rows[#rows + 1] = { "left out", omission.path, omission.reason .. size }
  end
  local aligned = phrases.columns(rows, function(column)
    return column == 1
  end)
  io.stdout:write(table.concat(aligned, "\n"), "\n")
end

---@param arguments table
---@return integer? status
local function bundle(arguments)
  local folder, path = flags.take(arguments, "folder"), flags.take(arguments, "verify")
  if path and (folder or arguments.out or arguments.only or arguments.dry_run) then
    failure.raise "--verify takes a bundle, and nothing else"
  elseif path then
    return verify(path)
  elseif not folder then
    failure.raise "name the run to bundle, or a bundle with --verify"
  end
  local made = outlast.bundle(folder, arguments)
  return arguments.dry_run and list(made) or nil
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("bundle"):summary "Pack a run's failures for an engineer."
  command:description(DESCRIPTION):epilog(EXAMPLES)
  command:usage(USAGE)
  command:argument("folder", "A run folder, which may be in use."):args("?"):argname "RUN"
  flags.add(command, specs.bundling)
  command
    :option("--verify", "Check a bundle against its manifest. Exits 1 if they differ.")
    :argname "FILE"
  return { bundle = bundle }
end
