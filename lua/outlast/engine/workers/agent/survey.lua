--- Runs in a worker. Finds an adapter's programs in the targets, their root folder and their build.
local changes = require "outlast.engine.plan.changes"
local core = require "outlast.core.agent"
local ctest = require "outlast.policy.ctest"
local ctest_agent = require "outlast.engine.workers.agent.ctest"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local survey = {}

--- Skips hidden folders, run folders and links to folders.
---@param folder string
---@param accepts fun(path: string): any
---@param found string[]
local function search(folder, accepts, found)
  for _, name in ipairs(file.list(folder)) do
    local path = paths.absolute(name, folder)
    local kind = not name:find "^%." and (file.facts(path) or {}).kind
    if kind == "folder" and not file.kind(path .. "/journal.jsonl") then
      search(path, accepts, found)
    elseif kind and paths.is_regular(path) then
      found[#found + 1] = accepts(path) and path or nil
    end
  end
end

--- Shared libraries are often executable too.
---@param path string
---@return boolean
local function is_program(path)
  return file.is_executable(path) and not (path:find "%.so$" or path:find "%.so%.[%d.]+$")
end

---@param adapter outlast.Adapter
---@param targets string[]
---@return string[] paths
local function find_programs(adapter, targets)
  local found = {}
  local function accepts(path)
    local is_run_itself = adapter.run[1] == "{file}" or adapter.framework
    return (is_program(path) or not is_run_itself and adapter.accepts)
      and (not adapter.accepts or adapter.accepts(path))
  end
  for _, target in ipairs(targets) do
    local path = paths.absolute(target)
    if file.kind(path) == "folder" then
      search(path, accepts, found)
    elseif file.kind(path) then
      found[#found + 1] = path
    else
      local on_path = paths.program(target, os.getenv "PATH", system.directory())
      local advice = on_path and "for the program of that name, give " .. on_path
      failure.raise("the target %s does not exist: %s", target, advice or "check its path")
    end
  end
  return found
end

--- The working directory, or the programs' common parent folder if a program is outside it.
---@param programs string[]
---@return string
local function choose_root(programs)
  local function contains_all(folder)
    return not tables.any(programs, function(path)
      return not paths.contains(folder, path)
    end)
  end
  local root = contains_all(system.directory()) and system.directory() or paths.parent(programs[1])
  while not contains_all(root) do
    root = paths.parent(root)
  end
  return root
end

---@param root string
---@return string? checkout
---@return string? commit
local function find_checkout(root)
  local command = { "git", "-C", root, "rev-parse", "--show-cdup", "HEAD" }
  local _, ran = failure.catch(core.run, { command = command, kept = 4096 })
  local up, commit = (ran and ran.status == 0 and ran.output or ""):match "^(.-)\n(%x+)\n$"
  return up and paths.absolute(up, root), commit
end

---@param root string
---@param suites string[]
---@param stamps table<string, string>
---@return table survey
local function describe(root, suites, stamps)
  local checkout, commit = find_checkout(root)
  return {
    root = root,
    checkout = checkout,
    suites = suites,
    consulted = {},
    arguments = {},
    named = {},
    collectors = json.object {},
    broken = json.object {},
    build = { commit = commit, files = stamps, packages = json.object {} },
  }
end

---@param adapter outlast.Adapter
---@param request outlast.SurveyRequest
---@param targets string[]
---@return table survey
function survey.take(adapter, request, targets)
  local programs = find_programs(adapter, targets)
  local root, suites, stamps = request.root or choose_root(programs), {}, json.object {}
  for _, path in ipairs(programs) do
    local suite = paths.relative(path, root)
    if suite:find "::" then
      failure.raise("the path %s contains ::, which ends the file name in an ID: rename it", suite)
    end
    suites[#suites + 1] = not stamps[suite] and suite or nil
    stamps[suite] = changes.stamp_of(path)
  end
  return describe(root, suites, stamps)
end

--- The build is the programs that are in the folder.
---@param adapter outlast.Adapter
---@param request outlast.SurveyRequest
---@param targets string[]
---@return table survey
function survey.take_ctest(adapter, request, targets)
  local root = request.root or paths.absolute(targets[1])
  if targets[2] then
    failure.raise "--adapter ctest takes one folder: make a run for each, and merge them"
  elseif not file.kind(root .. "/CTestTestfile.cmake") then
    local advice = "%s has no CTestTestfile.cmake: give a build or install folder"
    failure.raise(advice, targets[1] or root)
  end
  local stamps = json.object {}
  for _, entry in ipairs(ctest_agent.read_entries(adapter, root, request.arguments)) do
    local path = entry.command and entry.command[1]
    if path and paths.contains(root, path) then
      stamps[paths.relative(path, root)] = changes.stamp_of(path)
    end
  end
  return describe(root, { ctest.SUITE }, stamps)
end

return survey
