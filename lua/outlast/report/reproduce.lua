--- A report's section "To reproduce".
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local reproduce = {}

--- Quotes a word for bash on one line, even if the word has control characters.
---@param word string
---@return string
local function quote(word)
  local escaped = word:gsub("[%c\\']", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  return word:find "%c" and ("$'%s'"):format(escaped) or words.quote(word)
end

---@param arguments string[]
---@return string
local function joined(arguments)
  return table.concat(tables.map(arguments, quote), " ")
end

---@param entry outlast.Reproduction
---@return string
local function command_of(entry)
  local line = "outlast " .. joined(entry.arguments)
  if entry.selected_by then
    line = ("%s --select <(outlast %s)"):format(line, joined(entry.selected_by))
  end
  return entry.pytest_args[1] and line .. " -- " .. joined(entry.pytest_args) or line
end

local FACTS = {
  { "image", "in the container image " },
  { "commit", "at commit " },
  { "python", "with Python " },
  { "script", "started by this script, which a bundle has in frozen/: " },
}

--- The lines for one run. What the run before it has set is not repeated.
---@param entry outlast.Reproduction
---@param before outlast.Reproduction|{ environment: table }
---@return string[]
local function lines_of(entry, before)
  local lines = {}
  for _, fact in ipairs(FACTS) do
    local value = entry[fact[1]]
    if value and value ~= before[fact[1]] then
      table.insert(lines, "# " .. fact[2] .. words.line(value, 200))
    end
  end
  for name in tables.sorted(tables.overlay(before.environment, entry.environment)) do
    local value = entry.environment[name]
    if value ~= before.environment[name] then
      local line = value and "export " .. quote(name .. "=" .. value) or "unset " .. quote(name)
      table.insert(lines, line)
    end
  end
  if entry.directory ~= before.directory then
    table.insert(lines, "cd " .. quote(entry.directory))
  end
  return tables.join(lines, { command_of(entry) })
end

--- A truncated command must not be runnable.
---@param lines string[]
---@param limits outlast.Limits
---@return string[]
local function without_long_lines(lines, limits)
  return tables.map(lines, function(line)
    return #line > 100 * limits.entries and "# too long to show: " .. words.line(line, 80) or line
  end)
end

--- The commands other than `run` that started or resumed the runs, each once.
---@param data outlast.Report
---@return string[]
local function typed_commands(data)
  local lines = {}
  for _, summary in ipairs(data.sources) do
    for _, command in ipairs(summary.setup and summary.setup.commands or {}) do
      if command.arguments[1] ~= "run" then
        table.insert(lines, "outlast " .. joined(command.arguments))
      end
    end
  end
  return tables.unique(lines)
end

---@param data outlast.Report
---@param limits outlast.Limits
---@return outlast.Block[]
function reproduce.blocks(data, limits)
  local entries, script, blocks = data.reproduction, {}, {}
  for index = 1, math.min(#entries, limits.entries) do
    local entry = entries[index]
    if index > 1 then
      table.insert(script, "")
    end
    if entries[2] then
      table.insert(script, "# " .. words.line(entry.name, 200))
    end
    script = tables.join(script, lines_of(entry, entries[index - 1] or { environment = {} }))
  end
  if #entries > limits.entries then
    table.insert(script, "# and " .. words.count(#entries - limits.entries, "more run"))
  end
  if script[1] then
    blocks[1] = { script = without_long_lines(script, limits) }
  end
  local typed = typed_commands(data)
  if typed[1] then
    local shown = table.move(typed, 1, math.min(#typed, limits.entries), 1, {})
    if #typed > #shown then
      table.insert(shown, "# and " .. words.count(#typed - #shown, "more command"))
    end
    local caption = "The other commands that started or resumed runs"
    table.insert(blocks, { caption = caption, script = without_long_lines(shown, limits) })
  end
  return blocks
end

return reproduce
