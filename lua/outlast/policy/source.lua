--- A policy's text: finding it, running it, and finding a key's line in it.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local guard = require "outlast.core.guard"
local paths = require "outlast.util.paths"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local source = {}

local LOAD_SECONDS = 5

---@class outlast.PolicySource
---@field id string a built-in policy's name, or an absolute path
---@field name string what messages call it
---@field text string
---@field detected? boolean it was applied for the architecture, or is a parent of one that was

--- The folders of a site's own policies. A later folder overrides an earlier folder.
---@return string[]
local function search_path()
  local folders = { "/etc/outlast/policies", paths.users "config" .. "/policies" }
  for folder in (os.getenv "OUTLAST_POLICY_PATH" or ""):gmatch "[^:]+" do
    table.insert(folders, 3, paths.absolute(folder))
  end
  return folders
end

--- Every policy that has a name: the built-in policies, and the files on the search path.
---@return string[]
function source.names()
  local files, names = tables.keys(system.embedded "policies"), {}
  for _, folder in ipairs(search_path()) do
    files = tables.join(files, file.kind(folder) == "folder" and file.list(folder) or {})
  end
  for _, name in ipairs(files) do
    if name:find "^[^.]+%.lua$" then
      names[name:sub(1, -5)] = true
    end
  end
  return tables.keys(names)
end

--- Returns every policy with this name, so that a site's file adds to the built-in policy and
--- cannot drop an exclusion by accident.
---@param name string
---@return outlast.PolicySource[] sources in the order in which they apply
function source.all_named(name)
  local text = system.embedded("policies")[name .. ".lua"]
  local sources = { text and { id = name, name = name, text = text } }
  for _, folder in ipairs(name:find "[/.]" and {} or search_path()) do
    local path = ("%s/%s.lua"):format(folder, name)
    sources[#sources + 1] = file.kind(path) and { id = path, name = path, text = file.read(path) }
  end
  return sources
end

---@param reference string a name, or a file
---@param beside? outlast.PolicySource the policy that extends it; paths are relative to that file
---@return outlast.PolicySource[]
function source.find(reference, beside)
  local named = source.all_named(reference)
  for index, found in ipairs(named) do
    if beside and found.id == beside.id and index > 1 then
      return table.move(named, 1, index - 1, 1, {})
    end
  end
  if named[1] then
    return named
  end
  local path = paths.absolute(reference, beside and paths.parent(paths.absolute(beside.id)))
  if file.kind(path) ~= "file" and file.kind(path .. ".lua") then
    path = path .. ".lua"
  elseif not file.kind(path) and not reference:find "[/.]" then
    local advice = words.suggest(reference, source.names())
    failure.raise("no policy or file is named '%s': %s", reference, advice)
  end
  return { { id = path, name = beside and path or reference, text = file.read(path) } }
end

--- Warnings about policies that a user may expect to apply, but that do not: a search folder that
--- does not exist, and files that changed or appeared after the run froze its policies.
---@param applied outlast.PolicySource[]
---@param architecture? string
---@return string[]
function source.warnings(applied, architecture)
  local remarks, texts = {}, {}
  for folder in (os.getenv "OUTLAST_POLICY_PATH" or ""):gmatch "[^:]+" do
    local remark = ("OUTLAST_POLICY_PATH names %s, which is not a folder"):format(folder)
    remarks[#remarks + 1] = file.kind(folder) ~= "folder" and remark or nil
  end
  local detected = architecture and source.all_named(architecture) or {}
  for _, found in ipairs(tables.join(source.all_named "default", detected)) do
    texts[found.id] = false
  end
  for _, found in ipairs(applied) do
    texts[found.id] = found.text
  end
  for path, text in tables.sorted(texts) do
    if path:find "^/" and select(2, failure.catch(file.read, path)) ~= text and file.kind(path) then
      local remark = "%s is newer than what this run froze; to apply it: --policy %s"
      remarks[#remarks + 1] = remark:format(path, words.quote(path))
    end
  end
  return remarks
end

--- Lua truncates long chunk names in messages, so each policy runs under a short tag.
--- source.name_in replaces the tags with the names.
local names_by_tag = {}

---@param message any
---@return string
function source.name_in(message)
  return (tostring(message):gsub("<policy %d+>", names_by_tag))
end

--- The part of a traceback that ends with a policy's outermost frame. The rest is outlast's own.
---@param traceback string
---@return string? # nil if it has no frame of a policy
function source.frames_of(traceback)
  local frames = traceback:match "^.*<policy %d+>[^\n]*"
  return frames and (source.name_in(frames):gsub("\t", "  "))
end

--- Calls a policy's code under a deadline.
---@param name string for the message, if it cannot be interrupted
---@param seconds? number
---@param action function
---@param ... any
---@return { message: string, traceback: string? }? problem if it raised an error, or took too long
---@return any answer
---@return any detail
function source.call(name, seconds, action, ...)
  local ok, answer, detail = guard.call(name, seconds or math.huge, action, ...)
  if ok then
    return nil, answer, detail
  end
  return { message = source.name_in(answer), traceback = source.frames_of(detail) }
end

--- The text to put after a message: a line break and the traceback, if there is one.
---@param problem { traceback: string? }
---@return string
function source.traceback_suffix(problem)
  return problem.traceback and "\n" .. problem.traceback or ""
end

--- Each policy has its own globals. Its os.exit raises an error, because exiting would end a run
--- with no explanation, and perhaps with status 0.
---@return table
local function new_globals()
  local function exit()
    error("a policy cannot call os.exit: to stop a run, return a reason from a stop rule", 2)
  end
  return setmetatable({ os = tables.overlay(os, { exit = exit }) }, { __index = _G })
end

--- Prepares a Lua file's text for `load`.
---@param name string
---@param text string
---@return string
function source.code_of(name, text)
  if text:find "\0" then
    failure.raise("%s is not UTF-8 text: save it as UTF-8", name)
  elseif text:find "^\27" then
    failure.raise("%s begins with a terminal's colour code, or is compiled: give Lua source", name)
  end
  return (text:gsub("^\u{FEFF}", ""):gsub("^#", "--"))
end

--- Runs a policy's text.
---@param policy outlast.PolicySource
---@param host? outlast.Host
---@param what? string what messages call the file; default "a policy"
---@return table layer
function source.evaluate(policy, host, what)
  local tag = ("<policy %d>"):format(#tables.keys(names_by_tag) + 1)
  names_by_tag[tag] = policy.name
  local chunk, problem =
    load(source.code_of(policy.name, policy.text), "=" .. tag, "t", new_globals())
  if not chunk then
    failure.raise("%s", source.name_in(problem))
  end

  local thrown, layer = source.call(policy.name, LOAD_SECONDS, function()
    local returned = (chunk --[[@as function]])()
    return type(returned) == "function" and returned(host) or returned
  end)
  if thrown then
    local message, lead = thrown.message:match "^[^\n]*", policy.name:gsub("%p", "%%%0")
    local place = source.traceback_suffix(thrown):match("\n  (" .. lead .. ":%d+):") or policy.name
    failure.raise("%s", message:find("^" .. lead .. ":") and message or place .. ": " .. message)
  elseif type(layer) ~= "table" then
    local advice = "%s: %s must return a table, or a function that returns one"
    failure.raise(advice, source.place_of(policy, {}), what or "a policy")
  end
  return layer
end

--- The text with its comments blanked out, well enough for finding keys.
---@param text string
---@return string
local function without_comments(text)
  local function blank(comment)
    return (comment:gsub("[^\n]", " "))
  end
  return (text:gsub("%-%-%[%[.-%]%]", blank):gsub("%f[^%s%z]%-%-[^\n]*", blank))
end

--- Where a key is set, as "FILE:LINE". Tables carry no line numbers, so this follows the key's path
--- through the text. For a computed key, it gives the line of the enclosing table.
---@param policy outlast.PolicySource
---@param path any[]
---@return string
function source.place_of(policy, path)
  local code = without_comments(policy.text)
  local function find(key, from)
    local word = tostring(key):gsub("%p", "%%%0")
    local bare = code:find("%f[%w_]" .. word .. "%s*[=.%[]", from)
    local quoted = code:find("%[%s*[\"']" .. word .. "[\"']%s*%]", from)
    return bare and quoted and math.min(bare, quoted) or bare or quoted
  end
  -- `local stop = require ...` comes before the key of the same name.
  code = code:gsub("%f[%w]local%s[%w_, ]+", function(names)
    return (names:gsub("[^\n]", " "))
  end)
  local at
  for _, key in ipairs(path) do
    at = find(key, at) or find(key, 1) or at
  end
  at = at or code:match ".*%f[%w]()return%f[%W]"
  local _, breaks = code:sub(1, at or 0):gsub("\n", "")
  return ("%s:%d"):format(policy.name, breaks + 1)
end

return source
