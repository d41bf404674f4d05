--- private.json, which only its owner can read. It has the secrets that were hidden in the folder's
--- other files and that a resume needs.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local shapes = require "outlast.util.shapes"
local tables = require "outlast.util.tables"

local private = {}

private.NAME = "private.json"

--- The records that a launch takes its settings from.
private.EVENTS = tables.set { "run", "launch", "survey", "arm" }

--- These fields are only ever shown or compared.
local NOT_NEEDED = tables.set {
  "command", "earlier_commands", "environment", "consulted", "changes", "differences",
  "earlier_runs", "started_by",
}

---@class outlast.Private
---@field originals table[] each with the fields of a record that were changed

---@type outlast.Shapes
local SHAPES = { Private = { originals = "table[]" } }

---@alias outlast.Owner outlast.Folder|outlast.Campaign

---@param owner outlast.Owner
---@return outlast.Private
local function read(owner)
  local path = owner:file(private.NAME)
  local problem, saved = failure.catch(file.read, path)
  if problem then
    local advice = "%s has secrets in its settings, and they cannot be read: %s. Only the "
      .. "owner of that file can resume it or run it again"
    failure.raise(advice, owner.name, problem.message)
  end
  saved = select(2, failure.catch(json.decode, saved))
  if shapes.mismatch(SHAPES, "Private", saved) then
    failure.raise("%s/%s is damaged", owner.name, private.NAME)
  end
  return saved
end

--- Saves fields unmasked. Returns their position, for the `private` field of their record.
---@param owner outlast.Owner
---@param fields table
---@return integer
function private.save(owner, fields)
  local path, wanted = owner:file(private.NAME), json.encode(fields)
  local saved = file.kind(path) and read(owner) or { originals = {} }
  for position, earlier in ipairs(saved.originals) do
    if json.encode(earlier) == wanted then
      return position
    end
  end
  table.insert(saved.originals, fields)
  file.write_private(path, json.encode(saved, true))
  return #saved.originals
end

--- A record with its secrets hidden, which `private.restore` can undo.
---@generic T: table
---@param owner outlast.Owner
---@param record T
---@return T
function private.hide(owner, record)
  local text = json.encode(record)
  local masked = mask.hide_in_json(text)
  if masked == text then
    return record
  end
  local hidden, originals = json.decode(masked), {}
  for name, value in pairs(record) do
    if not NOT_NEEDED[name] and json.encode { value } ~= json.encode { hidden[name] } then
      originals[name] = value
    end
  end
  hidden.private = next(originals) and private.save(owner, originals) or nil
  return hidden
end

--- The fields that were saved for a record. A bundle has none, and runs with masked values.
---@param owner outlast.Owner
---@param record table
---@return table
function private.originals(owner, record)
  if not record.private or file.kind(owner:file "manifest.json") then
    return {}
  end
  return read(owner).originals[record.private]
    or failure.raise("%s/%s belongs to another run", owner.name, private.NAME)
end

---@param owner outlast.Owner
---@param record table
---@return table
function private.restore(owner, record)
  if not record.private then
    return record
  end
  local restored = tables.overlay(record, private.originals(owner, record))
  restored.private = nil
  return restored
end

return private
