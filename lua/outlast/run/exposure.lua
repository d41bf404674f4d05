--- Secrets that a run folder must hold as they are, for a resume: in a test's ID, in pytest's
--- arguments, in a policy's text. The launch knows them and journals where they are, so that a
--- bundle hides them even if it is made by a shell that never had them.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local tables = require "outlast.tables"

local exposure = {}

--- It tells of no secret that is not there to be read already.
---@class outlast.Exposure
---@field values string[] that stand elsewhere in the journal
---@field places { file: string, offset: integer, bytes: integer }[]

---@param value any
---@param texts string[]
---@return string[] texts
local function gather_text(value, texts)
  texts[#texts + 1] = type(value) == "string" and value or nil
  for _, inner in pairs(type(value) == "table" and value or {}) do
    gather_text(inner, texts)
  end
  return texts
end

--- The record to journal, if any of the secrets is in these records or in the frozen files.
---@param secrets string[]
---@param records table[]
---@param folder? outlast.Folder
---@return outlast.Exposure?
function exposure.find(secrets, records, folder)
  local found = { event = "exposure", values = {}, places = {} }
  local journaled = secrets[1] and table.concat(gather_text(records, {}), "\0")
  for _, secret in ipairs(secrets) do
    found.values[#found.values + 1] = journaled:find(secret, 1, true) and secret or nil
  end
  local frozen = secrets[1] and folder and folder:file "frozen"
  for _, name in ipairs(frozen and file.list(frozen) or {}) do
    local text = file.read(frozen .. "/" .. name)
    for _, secret in ipairs(secrets) do
      local at = text:find(secret, 1, true)
      found.places[#found.places + 1] = at
        and { file = "frozen/" .. name, offset = at - 1, bytes = #secret }
    end
  end
  return (found.values[1] or found.places[1]) and found or nil
end

--- The secrets that such records tell of. A file that is gone has none to hide.
---@param records outlast.Exposure[]
---@param folder? string
---@return string[]
function exposure.read(records, folder)
  local secrets = {}
  for _, record in ipairs(records) do
    secrets = tables.join(secrets, gather_text(record.values, {}))
    for _, place in ipairs(folder and record.places or {}) do
      local path = ("%s/%s"):format(folder, place.file)
      local is_plain = (file.facts(path) or {}).kind == "file"
      local _, text = failure.catch(file.read, is_plain and path or "")
      secrets[#secrets + 1] = text and text:sub(place.offset + 1, place.offset + place.bytes)
    end
  end
  return secrets
end

return exposure
