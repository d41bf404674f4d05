--- `outlast policy list|show|check|learn|replay`.
local environment = require "outlast.util.environment"
local flags = require "outlast.cli.flags"
local json = require "outlast.core.json"
local machine = require "outlast.gpu.machine"
local mask = require "outlast.core.mask"
local phrases = require "outlast.text.phrases"
local policy = require "outlast.policy"
local policy_flags = require "outlast.policy.flags"
local policy_replay = require "outlast.query.policy_replay"
local rule = require "outlast.policy.rule"
local say = require "outlast.util.say"
local source = require "outlast.policy.source"
local sources = require "outlast.query.sources"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

local actions = {}

---@param list string[]
local function write_lines(list)
  io.stdout:write(mask.hide(table.concat(list, "\n")), "\n")
end

function actions.list()
  local rows = {}
  for _, name in ipairs(source.names()) do
    for _, found in ipairs(source.all_named(name)) do
      local place = found.id ~= name and (" (%s)"):format(found.id) or ""
      rows[#rows + 1] = { name, (found.text:match "^%-%- ([^\r\n]*)" or "") .. place }
    end
  end
  write_lines(phrases.columns(rows))
end

---@param path string[] of a key whose value is a list
---@return boolean
local function is_command(path)
  return path[1] == "health" or path[1] == "facts" or path[1] == "bundle" and path[2] == "commands"
end

---@param env table<string, string|false>
---@return string[]
local function assignments_of(env)
  return tables.map(tables.keys(env), function(name)
    return name .. "=" .. (env[name] and environment.redact(name, env[name]) or "(unset)")
  end)
end

---@param program outlast.ProgramPolicy
---@return string
local function describe_program(program)
  local command = tables.join(assignments_of(program.env or {}), { "PROGRAM" })
  local parts = { words.command(tables.join(command, program.arguments or {})) }
  parts[2] = program.skip_text and "it skips by printing " .. program.skip_text
  return table.concat(parts, "; ")
end

---@param setting outlast.Setting
---@return string
local function describe_value(setting)
  local value = setting.value
  if setting.removed then
    return "(removed)"
  elseif value == false then
    return "(unset)"
  elseif type(value) == "function" then
    local info = debug.getinfo(value, "S")
    return source.name_in(("the function at %s:%d"):format(info.short_src, info.linedefined))
  elseif setting.path[1] == "known" and type(value) == "table" then
    return value.reason
  elseif setting.path[1] == "deadlines" and type(value) == "table" then
    return "at least " .. value.at_least
  elseif setting.path[1] == "arms" then
    return words.count(#value, "arm")
  elseif setting.path[1] == "variants" then
    return table.concat(tables.keys(value), ", ")
  elseif setting.path[1] == "programs" then
    return describe_program(value)
  elseif setting.path[1] == "explain" and setting.path[2] == "settings" then
    return table.concat(assignments_of(value), " ")
  elseif setting.path[1] == "script" then
    local command = words.command(tables.join({ "python", "FILE" }, value.arguments or {}))
    return command .. (value.directory and ", in " .. value.directory or "")
  elseif setting.path[1] == "python_startup" then
    return words.count(select(2, value:gsub("[^\n]+", "")), "line") .. " of Python"
  elseif type(value) == "table" and is_command(setting.path) then
    return words.command(value)
  elseif type(value) == "table" and not rule.is(value) then
    local more = value.signal and "signal " .. value.signal or value.gpus and "gpus " .. value.gpus
    return table.concat(tables.join(value, { more }), "  |  ")
  end
  return setting.path[1] == "env" and environment.redact(setting.path[2], value) or tostring(value)
end

--- The policies as a run on this machine would have them.
---@param arguments table
---@return outlast.Stack
local function load(arguments)
  local named = tables.join(arguments.policies, arguments.policy)
  return (machine.load { policies = named, flags = policy_flags.combine({}, arguments) })
end

---@param arguments table
function actions.show(arguments)
  local stack = load(arguments)
  local rows = { { "key", "layer", "value" } }
  for key, setting in tables.sorted(stack.settings) do
    rows[#rows + 1] = { key, setting.layer.name, describe_value(setting) }
  end
  write_lines(phrases.columns(rows))
end

---@param arguments table
function actions.check(arguments)
  local stack = load(arguments)
  local names = tables.map(stack.sources, function(applied)
    return applied.name
  end)
  write_lines(tables.join(policy.warnings(stack), { "ok: " .. table.concat(names, ", then ") }))
end

---@param arguments table
function actions.learn(arguments)
  local options = tables.omit(arguments, { "sources", "action", "learn" })
  local learned, text = require("outlast").learn(arguments.sources, options)
  io.stdout:write(text)
  for _, line in ipairs(require("outlast.report.learned").notes(learned)) do
    say("%s", line)
  end
end

---@param firing outlast.ReplayedFiring
---@return string
local function place(firing)
  local format = "test %s, %s in: %s"
  return format:format(words.number(firing.completed), words.duration(firing.elapsed), firing.node)
end

---@param replayed outlast.Replay
---@return string[]
local function describe_replay(replayed)
  local text = { ("Replayed %s."):format(words.count(replayed.completed, "completed test")) }
  for _, firing in ipairs(replayed.deferred) do
    local suite, format = test_ids.suite_of(firing.node), "Would have deferred %s by %s at %s"
    text[#text + 1] = format:format(suite, firing.rule, place(firing))
  end
  local stop = replayed.stop
  text[#text + 1] = stop
      and ("Would have stopped by %s (%s) at %s"):format(stop.rule, stop.reason, place(stop))
    or "Would not have stopped."
  for _, each in ipairs(replayed.rules) do
    text[#text + 1] = ("\n%s: %s"):format(each.name, each.description)
    text[#text + 1] = each.first and "  first fires at " .. place(each.first) or "  never fires"
    local longest = each.longest
    if longest then
      local span = longest.first and (", from %s to %s"):format(longest.first, longest.last) or ""
      text[#text + 1] = ("  longest streak: %d%s"):format(longest.length, span)
    end
  end
  return { words.plain(table.concat(text, "\n")) }
end

---@param arguments table
function actions.replay(arguments)
  local applied = policy.load(arguments.policy).policy
  local each = tables.map(arguments.sources, function(name)
    return sources.read({ name }, { by_order = true })
  end)
  local replayed = policy_replay.run(each, applied)
  write_lines(arguments.json and { json.encode(replayed) } or describe_replay(replayed))
end

function commands.policy(command)
  command:description "A policy is a Lua file that sets a run's limits, environment and rules."
  command:command_target "action"

  command:command("list", "List the policies that have names: built in, or on the search path.")

  local help = "Policies by name or file, in order."
  local show = command:command("show", "Show the merged values, and the layer that set each.")
  show:usage "Usage: outlast policy show [POLICY...] [flags]"
  show:argument("policies", help):args("*"):argname "POLICY"
  flags.add_policy(show)

  local check = command:command("check", "Load policies as a run would, and report any mistake.")
  check:argument("policies", help):args("*"):argname "POLICY"
  check:option("--policy"):count("*"):hidden(true)

  local learn = command:command("learn", "Write a policy from runs, or the changes to a policy.")
  learn:epilog [[
Examples:
   outlast policy learn runs/first runs/again > gfx1250.lua
   outlast policy learn nightly/* --policy gfx1250.lua > changes.lua]]
  learn:argument("sources", flags.SOURCE_HELP):args("+"):argname "SOURCE"
  flags.add(learn, specs.learning)

  local replay = command:command("replay", "Say where a policy would have stopped an earlier run.")
  replay:argument("sources", flags.SOURCE_HELP):args("+"):argname "SOURCE"
  flags.add(replay, {
    { "--policy NAME|FILE", "A policy to apply on top of the default one.", repeatable = true },
    { "--json", "Print JSON." },
  })

  return function(arguments)
    actions[arguments.action](arguments)
  end
end

return commands
