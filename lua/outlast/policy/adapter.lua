--- Finding and checking adapters, and filling in their commands. An adapter says how to list a
--- program's cases and how to run one case.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local frameworks = require "outlast.policy.frameworks"
local paths = require "outlast.util.paths"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local adapters = {}

--- The fields that are plain data. They are recorded, so that a bundle runs none of a run's Lua.
---@class outlast.AdapterData
---@field run string[]
---@field framework? "gtest"|"catch2"|"ctest" which then lists and runs the cases
---@field list? string[]
---@field proof? string text that a passing case prints
---@field skip_status? integer
---@field skip_text? string text that a skipped case prints, if it exits with 0

---@class outlast.Adapter: outlast.AdapterData
---@field accepts? fun(path: string): any whether a file in a folder is one of its programs
---@field cases? fun(output: string): string[]
---@field verdict? fun(ran: outlast.Ran, case: string): string?, string? state and message

---@class outlast.AdapterRecord: outlast.AdapterData, outlast.Frozen
---@field judges? boolean it has a `verdict`

---@alias outlast.AdapterSource outlast.PolicySource

--- The name of the only case of a program that has no `list`.
adapters.ONLY_CASE = "main"

local TYPES = {
  run = "table", list = "table", proof = "string", skip_status = "number", skip_text = "string",
  framework = "string", accepts = "function", cases = "function", verdict = "function",
}

local WITHOUT_FRAMEWORK = { "list", "cases", "verdict", "proof", "skip_status", "skip_text" }

--- Calls `fill` for each {name} in a word, and `keep` for the text between.
---@param word string
---@param fill fun(name: string): string
---@param keep? fun(text: string): string
---@return string
function adapters.substitute(word, fill, keep)
  local marked = word:gsub("{(%l+)}", { file = "\0file\0", case = "\0case\0" })
  local pieces = {}
  for piece in (marked .. "\0"):gmatch "([^\0]*)\0" do
    local is_name = #pieces % 2 == 1
    pieces[#pieces + 1] = is_name and fill(piece) or keep and piece ~= "" and keep(piece) or piece
  end
  return table.concat(pieces)
end

---@param template string[]
---@param values { file: string, case: string?, arguments: string[] }
---@return string[] command
function adapters.fill(template, values)
  local command = {}
  for _, word in ipairs(template) do
    local filled = adapters.substitute(word, function(name)
      return name == "file" and values.file or values.case or ""
    end)
    command = tables.join(command, word == "{arguments}" and values.arguments or { filled })
  end
  return command
end

--- Shells and awk also use braces, so only a name that is close to a placeholder counts as a typo.
---@param word string
local function check_word(word)
  for name in word:gmatch "{(%l+)}" do
    local advice = words.suggest(name, { "file", "case", "arguments" })
    if name == "arguments" and word ~= "{arguments}" then
      failure.raise("{arguments} must be a word by itself, and not a part of %s", word)
    elseif advice:find "^did you" and advice:match "'(%l+)'" ~= name and not word:find "%${" then
      failure.raise("{%s} is not a placeholder: %s", name, advice)
    end
  end
end

---@param adapter table
local function check(adapter)
  expect.keys(adapter, tables.keys(TYPES), "an adapter")
  for key, value in pairs(adapter) do
    if type(value) ~= TYPES[key] or TYPES[key] == "table" and not tables.is_string_list(value) then
      local wanted = TYPES[key] == "table" and "list of strings" or TYPES[key]
      failure.raise("`%s` must be a %s", key, wanted)
    end
  end
  for _, word in ipairs(tables.join(adapter.run or {}, adapter.list or {})) do
    check_word(word)
  end
  if not adapter.run then
    failure.raise 'an adapter needs `run`, such as { "{file}", "{arguments}", "--only={case}" }'
  elseif adapter.cases and not adapter.list then
    failure.raise "`cases` reads the output of `list`, which is missing"
  elseif adapter.list and not table.concat(adapter.run, " "):find "{case}" then
    failure.raise "`run` has no {case}, so it would run the same command for every listed case"
  end
  for _, key in ipairs(adapter.framework and WITHOUT_FRAMEWORK or {}) do
    if adapter[key] then
      failure.raise("an adapter with a `framework` cannot have `%s`", key)
    end
  end
  expect.one_of(adapter.framework or "gtest", frameworks.NAMES, "framework")
  expect.count(adapter.skip_status or 1, 1, "`skip_status`")
end

---@param found outlast.AdapterSource
---@return outlast.Adapter
function adapters.load(found)
  local adapter = source.evaluate(found, nil, "an adapter")
  failure.within(found.name, check, adapter)
  return adapter
end

--- The name of a new run's adapter. Nil for pytest.
---@param options outlast.Options
---@param policy outlast.Policy
---@return string?
function adapters.named(options, policy)
  local name = options.adapter or policy.adapter
  return name ~= "pytest" and name or nil
end

--- Finds and checks the adapter. A relative path in a policy is relative to the policy's folder.
---@param options outlast.Options
---@param stack outlast.Stack
---@return outlast.AdapterSource?
function adapters.find(options, stack)
  local name = adapters.named(options, stack.policy)
  if not name then
    return nil
  end
  local base = not options.adapter and stack.settings.adapter.layer.folder or nil
  local built_in, path = system.embedded "lua/outlast/policy/adapters", paths.absolute(name, base)
  local text = built_in[name .. ".lua"]
  if not text and file.kind(path) ~= "file" then
    local known = { "pytest" }
    for file_name in tables.sorted(built_in) do
      table.insert(known, file_name:match "^%w+")
    end
    failure.raise("no adapter or file is named '%s': %s", name, words.suggest(name, known))
  end
  local found = { id = text and name or path, name = name, text = text or file.read(path) }
  adapters.load(found)
  return found
end

---@param found outlast.AdapterSource
---@param folder outlast.Folder
---@return outlast.AdapterRecord
function adapters.freeze(found, folder)
  local record = folder:freeze(found.id, found.name, "lua", found.text) --[[@as table]]
  for key, value in pairs(adapters.load(found)) do
    record[key] = type(value) ~= "function" and value or nil
    record.judges = record.judges or key == "verdict" or nil
  end
  return record
end

return adapters
