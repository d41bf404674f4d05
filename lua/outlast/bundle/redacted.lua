--- A run with its secrets hidden. All that a bundle says is made from this, and not from the run
--- itself, so that no secret gets through by being quoted, escaped or cut short.
local History = require "outlast.history"
local Results = require "outlast.results"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.paths"
local tables = require "outlast.tables"

local redacted = {}

--- What readers go by. These are outlast's own words, whatever secret happens to look like them.
local STRUCTURE = tables.set { "event", "state", "phase", "worker", "output", "evidence", "kind" }

local IDS = tables.set { "node", "nodes", "culprits" }

---@param text string
---@return boolean
local function is_own_word(text)
  return text:find "^[%l_-]+$" ~= nil
end

--- What stands for each ID that has a secret in it. Two tests must not become one, so the second
--- to look the same ends in ~2.
---@class outlast.Aliases
---@field of table<string, string?>
---@field uses table<string, integer?>

---@param aliases outlast.Aliases
---@param node string
---@param hidden string
---@return string
local function alias_for(aliases, node, hidden)
  if not aliases.of[node] then
    aliases.uses[hidden] = (aliases.uses[hidden] or 0) + 1
    aliases.of[node] = hidden .. (aliases.uses[hidden] > 1 and "~" .. aliases.uses[hidden] or "")
  end
  return aliases.of[node] --[[@as string]]
end

---@param value any
---@param mask outlast.Mask
---@param aliases? outlast.Aliases
---@param is_id? boolean it is an ID, or a list of them
---@return any
---@return boolean changed
local function hide(value, mask, aliases, is_id)
  if type(value) ~= "table" then
    local hidden = type(value) == "string" and mask:apply(value) or value
    local changed = hidden ~= value
    return changed and aliases and is_id and alias_for(aliases, value, hidden) or hidden, changed
  end
  local copy, any = setmetatable({}, getmetatable(value)), false
  for key, field in pairs(value) do
    local name = type(key) == "string" and not is_own_word(key) and mask:apply(key) or key
    local is_kept = type(field) == "string"
      and (STRUCTURE[key] or key == "reason" and is_own_word(field))
    local hidden, changed = field, false
    if not is_kept then
      hidden, changed = hide(field, mask, aliases, IDS[key] or is_id and math.type(key) ~= nil)
    end
    copy[name], any = hidden, any or changed or name ~= key
  end
  return copy, any
end

--- JSON stays JSON: only its strings are masked, and as they read, not as they are escaped.
---@param text string
---@param mask outlast.Mask
---@param indented? boolean
---@param aliases? outlast.Aliases
---@return string
function redacted.json(text, mask, indented, aliases)
  local plainly = mask:apply(text)
  if plainly == text and not text:find("\\", 1, true) then
    return text
  end
  local problem, value = failure.catch(json.decode, text)
  if problem then
    return plainly
  end
  local hidden, changed = hide(value, mask, aliases)
  return (changed or plainly ~= text) and json.encode(hidden, indented) or text
end

--- The real path of something within a folder. Nil if a link leads out of that, or nowhere.
---@param folder string
---@param path string
---@return string?
function redacted.confined(folder, path)
  local base, real = file.real_path(folder), file.real_path(path)
  return base and real and paths.contains(base, real) and real or nil
end

--- Whole records only, so that a live run is taken as it stood at one moment.
---@param results outlast.Results
---@param mask outlast.Mask
---@param aliases outlast.Aliases
---@param copy file*
local function copy_journal(results, mask, aliases, copy)
  local original <close> = assert(io.open(results.journal, "rb"))
  local left, ok, cause = results.whole_size, copy, nil ---@type integer, file*?, string?
  while ok and left > 0 do
    local line = original:read "l" or failure.raise("%s has been cut short", results.journal)
    left = left - #line - 1
    ok, cause = copy:write(redacted.json(line, mask, false, aliases), "\n")
  end
  if ok and results.live then
    ok, cause = copy:write(json.encode { event = "snapshot", time = results.last_time }, "\n")
  end
  if not (ok and copy:flush()) then
    failure.raise("cannot write a scratch file in TMPDIR, or else /tmp: %s", cause or "it is full")
  end
end

---@param results outlast.Results
---@param mask outlast.Mask
---@return outlast.Results
---@return table<string, string?> aliases
function redacted.results(results, mask)
  local aliases, copy, path = { of = {}, uses = {} }, file.scratch()
  copy_journal(results, mask, aliases, copy)
  local folder = { name = ".", journal = path, copy = copy }
  function folder.read_output(_, name)
    local real = redacted.confined(results.folder.path, results.folder:file(name))
    local is_plain = real and file.facts(real).kind == "file"
    local _, output = failure.catch(History.output, results, { output = is_plain and name or nil })
    return output and mask:apply(output)
  end
  return Results.read(folder), aliases.of
end

return redacted
