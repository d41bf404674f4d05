--- A copy of a run with its secrets masked. All of a bundle's text is generated from this copy, so
--- that no secret avoids the mask by being quoted, escaped or truncated first.
local Results = require "outlast.store.results"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local paths = require "outlast.util.paths"

local redacted = {}

local CHUNK_BYTES = 256 << 10

--- The real path of the last folder, which thousands of files can share.
local last_base = {}

--- The real path of a file within a folder. Nil if a link is broken or leads out of the folder.
---@param folder string
---@param path string
---@return string?
function redacted.confined(folder, path)
  local base, real = last_base[folder] or file.real_path(folder), file.real_path(path)
  last_base = last_base[folder] and last_base or { [folder] = base }
  return base and real and paths.contains(base, real) and real or nil
end

--- Copies whole records only, so that the copy of a live run is a consistent snapshot.
---@param results outlast.Results
---@param mask outlast.Mask
---@param copy file*
local function copy_journal(results, mask, copy)
  local original <close> = assert(io.open(results.journal, "rb"))
  local left, ok, cause = results.whole_size, copy, nil ---@type integer, file*?, string?
  while ok and left > 0 do
    local lines = original:read(math.min(left, CHUNK_BYTES))
      or failure.raise("%s has been truncated", results.journal)
    lines = lines .. (lines:sub(-1) ~= "\n" and original:read "L" or "")
    left = left - #lines
    ok, cause = copy:write(mask:apply_to_lines(lines))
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
function redacted.results(results, mask)
  local copy, path = file.scratch()
  copy_journal(results, mask, copy)
  local folder = { name = ".", journal = path, copy = copy }
  function folder.read_output(_, name, part)
    local real = redacted.confined(results.folder.path, results.folder:file(name))
    local record = { offset = part and part.offset, bytes = part and part.bytes }
    record.output = real and file.facts(real).kind == "file" and name or nil
    local _, output = failure.catch(results.output, results, record)
    return output and mask:apply(output)
  end
  return Results.read(folder)
end

return redacted
