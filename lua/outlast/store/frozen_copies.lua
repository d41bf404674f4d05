--- The frozen files that a merge keeps of its runs, so that a rerun does not need their folders. A
--- file's name has a digest of its contents, so all the runs share one folder.
local Folder = require "outlast.store.folder"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"

local frozen_copies = {}

--- The frozen files that another run takes its settings from.
---@param kept outlast.Setups
---@return outlast.Frozen[]
function frozen_copies.of_settings(kept)
  local run, launch = kept.run, kept.launches[#kept.launches] or {}
  return tables.join(launch.policies or {}, launch.exclude or {}, run.select, { run.adapter })
end

--- A run's own folder, if it is still where it was merged from.
---@param kept outlast.Setups
---@return outlast.Folder?
function frozen_copies.original_folder(kept)
  local folder = kept.folder and Folder.at(kept.folder)
  return folder and (folder:first_record() or {}).time == kept.run.time and folder or nil
end

--- Reads a run's frozen file from the source that has the run, or else from the run's own folder. A
--- journal is untrusted, so it may name only a regular file in `frozen`.
---@param kept outlast.Setups
---@param source? outlast.Folder|outlast.BundleReader
---@param frozen outlast.Frozen
---@return string?
function frozen_copies.read(kept, source, frozen)
  local name = frozen.file:match "^frozen/[%w_-][%w._-]*$"
  local function read_from(folder)
    if not (name and folder) then
      return nil
    elseif folder.path and (file.facts(folder:file(name)) or {}).kind ~= "file" then
      return nil
    end
    return folder:read_output(name)
  end
  return read_from(source) or read_from(frozen_copies.original_folder(kept))
end

--- Copies a run's settings, quarantine and scripts into a merge, and the list of its tests if it is
--- an unfinished rerun. The first release did not hide secrets, so a file with one is left out.
---@param summary outlast.SourceSummary
---@param kept outlast.Setups
---@param source? outlast.Folder|outlast.BundleReader
---@param merge outlast.Folder
function frozen_copies.save(summary, kept, source, merge)
  local wanted = tables.join(frozen_copies.of_settings(kept), { kept.run.quarantined })
  if summary.pending > 0 and kept.run.only then
    table.insert(wanted, kept.run.only)
  end
  for _, launch in ipairs(kept.launches) do
    wanted = tables.join(wanted, { launch.started_by })
  end
  for _, frozen in ipairs(wanted) do
    local is_new = frozen.file and not file.kind(merge:file(frozen.file))
    local contents = is_new and frozen_copies.read(kept, source, frozen)
    if contents and mask.hide(contents) == contents then
      file.make_folder(merge:file "frozen")
      file.write(merge:file(frozen.file), contents, true)
    end
  end
end

return frozen_copies
