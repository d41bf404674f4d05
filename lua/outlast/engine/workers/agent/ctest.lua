--- Runs in a worker. Lists CTest's entries, or runs them as CTest would.
local Fixtures = require "outlast.engine.workers.agent.fixtures"
local adapters = require "outlast.policy.adapter"
local cases = require "outlast.engine.workers.agent.cases"
local core = require "outlast.core.agent"
local ctest = require "outlast.policy.ctest"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local frameworks = require "outlast.policy.frameworks"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"
local programs = require "outlast.policy.programs"
local protocol = require "outlast.engine.workers.agent.protocol"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local agent = {}

--- How many bytes are kept at each end of the output.
local LISTING_BYTES, ENTRY_BYTES = 128 << 20, 32 << 20

local WATCHED_BYTES = 64 << 10

--- How long the expressions wait for what an entry's children print after it has exited.
local LATE_SECONDS = 2

local ABSENT = { state = "missed", reason = "not-collected", message = "CTest has no such test" }

--- CTest itself applies the user's selection, such as -L, and adds the fixtures that it needs.
---@param adapter outlast.Adapter
---@param folder string
---@param arguments string[]
---@return outlast.CTestEntry[]
function agent.read_entries(adapter, folder, arguments)
  local values = { file = folder, arguments = tables.join(arguments, { "--show-only=json-v1" }) }
  local command = adapters.fill(adapter.run, values)
  if not paths.program(command[1], os.getenv "PATH", system.directory()) then
    failure.raise("%s is not on PATH: install CMake 3.20 or later", command[1])
  end
  local ran = core.run { command = command, kept = LISTING_BYTES }
  local problem, shown = failure.catch(json.decode, ran.output:match "{%s.*" or "")
  if ran.status ~= 0 or problem then
    failure.raise("listing its tests, ctest %s", protocol.describe_exit(ran))
  end
  local entries = ctest.entries(shown)
  for _, entry in ipairs(entries) do
    entry.properties.WORKING_DIRECTORY =
      paths.absolute(entry.properties.WORKING_DIRECTORY or ".", folder)
  end
  return entries
end

--- By path, since thousands of entries can have one program.
---@type table<string, string|false>
local detected = {}

---@param entry outlast.CTestEntry
---@return string?
local function framework_of(entry)
  local path = entry.command and entry.command[1]
  if path and detected[path] == nil then
    detected[path] = frameworks.detect(path) or false
  end
  return detected[path] or nil
end

---@param entry outlast.CTestEntry
---@return outlast.Invocation
local function invocation_of(entry)
  local command = entry.command --[[@as string[] ]]
  return {
    framework = framework_of(entry) --[[@as string]],
    path = command[1],
    arguments = table.move(command, 2, #command, 1, {}),
    variables = ctest.environment(entry, frameworks.clean(system.environment())),
    directory = entry.properties.WORKING_DIRECTORY,
  }
end

--- An entry stays whole if its program cannot list, as when it needs its fixture for that.
---@param entry outlast.CTestEntry
---@param request outlast.FileRequest
---@return string[] names
---@return string[] repeated
local function open_entry(entry, request)
  local framework = framework_of(entry)
  local function list()
    if framework and ctest.may_open(entry, framework) then
      protocol.set_deadline(request.start_seconds)
      return cases.list(invocation_of(entry), request)
    end
  end
  local ok, names, repeated = pcall(list)
  return ok and names or {}, ok and repeated or {}
end

---@param entries outlast.CTestEntry[]
---@return string[]
local function names_of(entries)
  return tables.map(entries, function(entry)
    return entry.name
  end)
end

---@param entries outlast.CTestEntry[]
---@param request outlast.FileRequest
---@return table listed
local function list_entries(entries, request)
  local listed = { cases = {}, isolated = {}, groups = {}, marked = json.object {} }
  for _, entry in ipairs(entries) do
    local names, repeated = open_entry(entry, request)
    for _, name in ipairs(names) do
      table.insert(listed.cases, entry.name .. "::" .. name)
    end
    for _, name in ipairs(repeated) do
      table.insert(listed.isolated, entry.name .. "::" .. name)
    end
    listed.cases[#listed.cases + 1] = not names[1] and entry.name or nil
  end
  local function is_serial(entry)
    return entry.properties.RUN_SERIAL and entry.name
  end
  listed.serial = tables.map(entries, is_serial)
  for index, group in ipairs(ctest.groups(entries)) do
    listed.groups[index] = names_of(group)
    if tables.any(group, is_serial) then
      table.move(listed.groups[index], 1, #group, #listed.serial + 1, listed.serial)
    end
  end
  local by_label = ctest.index(entries, "LABELS")
  for _, label in ipairs(request.marks) do
    listed.marked[label] = tables.map(by_label[label] or {}, function(entry)
      return request.suite .. "::" .. entry.name
    end)
  end
  return listed
end

--- The verdict of an entry that cannot start, if it cannot.
---@param entry outlast.CTestEntry
---@return table?
local function find_obstacle(entry)
  if entry.properties.DISABLED then
    return protocol.verdict("skipped", "disabled")
  elseif not entry.command or not file.is_executable(entry.command[1]) then
    return protocol.verdict("error", "its program is not built, or cannot be found")
  end
  local directory = entry.properties.WORKING_DIRECTORY
  if file.kind(directory) ~= "folder" then
    return protocol.verdict("error", "its WORKING_DIRECTORY does not exist: " .. directory)
  end
  for _, path in ipairs(ctest.values(entry, "REQUIRED_FILES")) do
    if not file.kind(paths.absolute(path, directory)) then
      return protocol.verdict("error", "its required file does not exist: " .. path)
    end
  end
  return nil
end

---@param entry outlast.CTestEntry
---@return number?
local function timeout_of(entry)
  local seconds = tonumber(entry.properties.TIMEOUT)
  return seconds and seconds > 0 and seconds or nil
end

--- Sets the deadline again when the entry's output first matches TIMEOUT_AFTER_MATCH.
---@param entry outlast.CTestEntry
---@return fun(printed: string)
local function timeout_watcher(entry)
  local recent, seconds = "", nil
  return function(printed)
    if not seconds then
      recent = recent:sub(-WATCHED_BYTES) .. printed
      seconds = ctest.find_timeout(entry, recent)
      if seconds then
        protocol.set_deadline(seconds > 0 and seconds or nil)
      end
    end
  end
end

--- GoogleTest removes this file as it ends, so an entry for one case cannot pass by exit(0).
---@param entry outlast.CTestEntry
---@param request outlast.FileRequest
---@return string?
local function exit_file_of(entry, request)
  if framework_of(entry) ~= "gtest" or not ctest.is_one_case(entry, "gtest") then
    return nil
  end
  file.make_folder(request.state)
  return ("%s/running-%d"):format(request.state, system.process_id())
end

---@param entry outlast.CTestEntry
---@param request outlast.FileRequest
---@return table verdict
local function run_whole(entry, request)
  local obstacle = find_obstacle(entry)
  if obstacle then
    return obstacle
  end
  local invocation, exit_file = invocation_of(entry), exit_file_of(entry, request)
  local own = programs.settings(request.programs, invocation.path, {})
  local variables = tables.overlay(own.env, invocation.variables)
  variables.TEST_PREMATURE_EXIT_FILE = exit_file
  protocol.set_deadline(timeout_of(entry))
  local ran = protocol.run_case({
    command = entry.command,
    environment = environment.listed(variables, entry.properties.WORKING_DIRECTORY),
    directory = invocation.directory,
    kept = ENTRY_BYTES,
    core_bytes = request.core_bytes,
    late_seconds = ctest.reads_output(entry) and LATE_SECONDS or nil,
    watch = entry.properties.TIMEOUT_AFTER_MATCH and timeout_watcher(entry),
  }, timeout_of(entry))
  if not ran then
    return protocol.NO_PROCESS
  end
  local state, message = ctest.verdict(entry, ran, protocol.describe_exit(ran))
  local has_quit = exit_file and file.kind(exit_file)
  if has_quit then
    file.remove(exit_file --[[@as string]])
  end
  if state == "passed" and has_quit and not entry.properties.WILL_FAIL then
    return protocol.verdict("failed", "it exited before GoogleTest had finished")
  elseif state == "passed" and own.skip_text and ran.output:find(own.skip_text, 1, true) then
    return protocol.verdict("skipped", "printed " .. own.skip_text)
  end
  return protocol.verdict(state, message)
end

--- Runs the cases of one entry that begin at `first`. The worker ends with them, so that the
--- supervisor sees how the program exits.
---@param entry outlast.CTestEntry
---@param granted string[]
---@param first integer
---@param request outlast.FileRequest
local function run_opened(entry, granted, first, request)
  local prefix, names = entry.name .. "::", {}
  while (granted[first + #names] or ""):sub(1, #prefix) == prefix do
    names[#names + 1] = granted[first + #names]:sub(#prefix + 1)
  end
  local find_skip = cases.skip_finder(request, entry.command[1])
  local function revise(state, output)
    local why = state == "passed" and ctest.find_skip(entry, output)
    if find_skip and not why then
      return find_skip(state, output)
    end
    return why and "skipped" or nil, why or nil
  end
  local program = cases.program(invocation_of(entry), request, false)
  program:run {
    cases = names,
    timeout = timeout_of(entry),
    ends_worker = true,
    revise = (find_skip or ctest.reads_output(entry)) and revise or nil,
  }
  protocol.await_release()
  program:finish()
end

---@param entries outlast.CTestEntry[]
---@param granted string[]
---@param request outlast.FileRequest
local function run_granted(entries, granted, request)
  local by_name = {}
  for _, entry in ipairs(entries) do
    by_name[entry.name] = entry
  end
  local fixtures = Fixtures.new(request.state, entries, function(entry)
    return (protocol.call_safely(run_whole, entry, request))
  end)
  for index, case in ipairs(granted) do
    core.mark "call"
    local whole, opened = by_name[case], by_name[case:match "^(.-)::"]
    local verdict = whole and fixtures:run_entry(whole)
      or not opened and ABSENT
      or find_obstacle(opened)
      or fixtures:set_up_for(opened)
    if not verdict then
      run_opened(opened, granted, index, request)
      break
    end
    protocol.send("finished", verdict)
    if not core.receive() then
      break
    end
  end
  if not fixtures:release() then
    os.exit(1)
  end
end

---@param adapter outlast.Adapter
---@param request outlast.FileRequest
---@param arguments string[]
function agent.serve(adapter, request, arguments)
  local is_to_list, entries = protocol.is_to_list(), nil
  local function list()
    return list_entries(entries or {}, request)
  end
  local read = protocol.call_safely(function()
    entries = agent.read_entries(adapter, paths.parent(request.path), arguments)
    return is_to_list and list() or {}
  end)
  if is_to_list or read.state then
    protocol.send_listing(request, read)
    return protocol.await_release()
  end
  local granted = protocol.await_cases(request, list)
  if granted then
    run_granted(entries or {}, granted, request)
  end
end

return agent
